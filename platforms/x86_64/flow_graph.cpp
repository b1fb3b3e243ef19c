#include "platforms/x86_64/flow_graph.hpp"

#include "platforms/arch/loops.hpp"
#include "platforms/elf/elf_file.hpp"
#include "platforms/x86_64/function_code.hpp"
#include "platforms/x86_64/returning_calls.hpp"
#include "platforms/x86_64/table_tracker.hpp"

#include <cstring>
#include <map>
#include <set>

namespace pleat::x86 {
namespace {

using Node = Graph::Node;
using Role = Function::Role;
constexpr Node none = Graph::none;
constexpr std::uint32_t longest_table = 65536;

std::vector<Offset> jumps_out(const Module& module, const Function& function) {
    std::vector<Offset> targets;
    if (function.size > largest_searched_function) return targets;
    for (const Instruction& one : instructions_of(module, function))
        if (one.is_direct_jump() && !contains(function, one.target)) targets.push_back(one.target);
    return targets;
}

class Builder {
public:
    Builder(const Module& module, const Function& function) : module_(module), function_(function), calls_(module) {}

    std::optional<FlowGraph> build(const Function& part) {
        add_part(function_);
        add_part(part);
        if (!code_.empty()) walk(0);
        if (tables_.contains({})) guess_targets();
        for (Node node = 0; node < code_.size(); ++node)
            if (is_unreached_code(node)) walk(node);
        return too_large_ ? std::nullopt : std::optional(finish());
    }

private:
    struct Links {
        Node jump = none;
        Node table = none;
        bool falls_through = false;
        bool reached = false;
    };

    struct Table {
        Offset jump = 0;
        std::vector<Node> targets;
    };

    struct Path {
        Node node = 0;
        TableTracker tracker;
    };

    bool is_unreached_code(Node node) const {
        return !links_[node].reached && !code_[node].padding && code_[node].flow != Flow::data;
    }

    void add_part(const Function& part) {
        if (parts_.contains(&part)) return;
        too_large_ |= part.size > room_;
        if (too_large_) return;
        room_ -= part.size;
        const auto first = static_cast<Node>(code_.size());
        for (const Instruction& one : instructions_of(module_, part)) {
            if (!contains(part, one.address)) break;
            code_.push_back(one);
            has_computed_jump_ |= one.flow == Flow::indirect_jump && !one.relative;
            if (one.target != 0 && !one.is_direct_jump() && one.flow != Flow::call) named_addresses_.insert(one.target);
        }
        parts_[&part] = {first, static_cast<Node>(code_.size())};
        links_.resize(code_.size());
    }

    /// A jump to the start of another function is a tail call. But a stripped cold part without a frame looks like any
    /// function, except that it jumps back.
    bool is_part(const Function& other, Offset target) {
        if (other.role == Role::stub) return false;
        if (other.role == Role::cold || other.address != target) return true;
        if (other.named || !examined_.insert(&other).second) return false;
        const auto leads_back = [&](Offset back) { return contains(function_, back) && function_.address != back; };
        return std::ranges::any_of(jumps_out(module_, other), leads_back);
    }

    Node node_at(Offset address, bool by_table) {
        const Function* const owner = contains(function_, address) ? &function_ : module_.function_at(address);
        if (!owner) return none;
        if (!parts_.contains(owner) && (by_table ? owner->role == Role::cold : is_part(*owner, address)))
            add_part(*owner);
        const auto part = parts_.find(owner);
        if (part == parts_.end()) return none;
        const auto end = code_.begin() + part->second.second;
        const auto found =
            std::ranges::lower_bound(code_.begin() + part->second.first, end, address, {}, &Instruction::address);
        return found != end && found->address == address ? static_cast<Node>(found - code_.begin()) : none;
    }

    /// A table of unknown length may run on into other data. So it ends at the next address that the code names, and an
    /// entry counts only if it leads where a case can begin.
    std::vector<Node> read_table(const JumpTable& table) {
        const std::size_t step = table.base != 0 ? sizeof(Offset) : sizeof(Address);
        const auto next = named_addresses_.upper_bound(table.address);
        const std::size_t room = next == named_addresses_.end() ? SIZE_MAX : *next - table.address;
        const std::size_t count = table.count != 0 ? table.count : room / step;
        Bytes bytes = clipped(module_.bytes_at(table.address), 0, std::min<std::size_t>(count, longest_table) * step);
        std::vector<Node> targets;
        for (; bytes.size() >= step && entries_read_ < largest_searched_function; bytes = bytes.subspan(step)) {
            ++entries_read_;
            std::uint64_t entry = 0;
            std::memcpy(&entry, bytes.data(), step);
            const auto address = static_cast<Offset>(table.base + entry);
            const Node target = node_at(address, true);
            // A case that cannot happen may name the end of a part.
            if (target == none && !ends_part(address)) break;
            if (target == none || target == 0) continue;
            const Instruction& before = code_[target - 1];
            if (table.count != 0 || before.flow != Flow::next || before.padding) targets.push_back(target);
        }
        return targets;
    }

    bool ends_part(Offset address) const {
        const Function* const owner = module_.function_at(address - 1);
        return owner && owner->address + owner->size == address &&
               (owner->role == Role::cold || parts_.contains(owner));
    }

    /// All jumps whose table is unknown share the one at address 0.
    void link_table(Node jump, JumpTable table, const TableTracker& tracker, std::vector<Path>& pending) {
        if (!tables_.contains(table)) {
            std::vector<Node> targets = table.address != 0 ? read_table(table) : std::vector<Node>();
            for (const Node target : targets)
                if (!links_[target].reached) pending.push_back({target, tracker});
            if (targets.empty()) table = {};
            if (tables_.emplace(table, static_cast<Node>(table_list_.size())).second)
                table_list_.push_back({code_[jump].address, std::move(targets)});
        }
        links_[jump].table = tables_.at(table);
    }

    bool falls_through(Node node) {
        const Instruction& one = code_[node];
        if (!one.falls_through() || node + 1 == code_.size() || code_[node + 1].address != one.end()) return false;
        if (one.is_call() && module_.function_at(one.end()) != module_.function_at(one.address)) return false;
        return one.flow != Flow::call || calls_.may_return(one.target);
    }

    /// Go's check of the stack calls the runtime for more, and then starts the function again.
    bool restarts_function(Node jump) const {
        if (function_.address != code_[jump].target || !module_.has_section(".gopclntab")) return false;
        while (jump > 0 && code_[jump - 1].flow == Flow::next) --jump;
        return jump > 0 && code_[jump - 1].flow == Flow::call;
    }

    /// Returns whether the path goes on to the next node.
    bool step(Node node, TableTracker& tracker, std::vector<Path>& pending) {
        const Instruction one = code_[node];
        links_[node].reached = true;
        std::optional<JumpTable> table;
        if (has_computed_jump_) table = tracker.step(Decoded(module_.bytes_at(one.address)), one.end());
        if (one.flow == Flow::indirect_jump && !one.relative)
            link_table(node, table.value_or(JumpTable()), tracker, pending);
        const Node target = one.is_direct_jump() && !restarts_function(node) ? node_at(one.target, false) : none;
        if (target != none && !links_[target].reached)
            pending.push_back({target, one.flow == Flow::branch ? tracker.taken() : tracker});
        links_[node].jump = target;
        links_[node].falls_through = falls_through(node);
        return links_[node].falls_through;
    }

    void walk(Node root) {
        std::vector<Path> pending{{root, {}}};
        while (!pending.empty()) {
            Path path = pending.back();
            pending.pop_back();
            while (!links_[path.node].reached && step(path.node, path.tracker, pending)) ++path.node;
        }
    }

    /// A jump that goes through no known table is taken to lead to the code that nothing else reaches.
    void guess_targets() {
        for (Node node = 0; node < code_.size(); ++node)
            if (is_unreached_code(node) &&
                std::ranges::binary_search(module_.landing_pads(), LinkAddress(code_[node].address)))
                walk(node);
        for (Node node = 0; node < code_.size(); ++node) {
            if (!is_unreached_code(node)) continue;
            table_list_[tables_.at({})].targets.push_back(node);
            walk(node);
        }
    }

    FlowGraph finish() {
        FlowGraph flow;
        std::vector<Node> successors;
        for (Node node = 0; node < code_.size(); ++node) {
            successors.clear();
            if (links_[node].falls_through) successors.push_back(node + 1);
            if (links_[node].jump != none) successors.push_back(links_[node].jump);
            if (links_[node].table != none) successors.push_back(static_cast<Node>(code_.size()) + links_[node].table);
            flow.graph.add_node(successors);
        }
        for (const Table& table : table_list_) {
            flow.graph.add_node(table.targets);
            flow.table_jumps.push_back(table.jump);
        }
        flow.instructions = std::move(code_);
        return flow;
    }

    const Module& module_;
    const Function& function_;
    std::size_t room_ = largest_searched_function;
    ReturningCalls calls_;
    std::vector<Instruction> code_;
    std::vector<Links> links_;                               ///< for each of those
    std::map<const Function*, std::pair<Node, Node>> parts_; ///< with their ranges in the code
    std::set<const Function*> examined_;
    std::set<Offset> named_addresses_;
    std::map<JumpTable, Node> tables_; ///< with their places in the list
    std::vector<Table> table_list_;
    std::size_t entries_read_ = 0;
    bool has_computed_jump_ = false;
    bool too_large_ = false;
};

} // namespace

const Function& hot_part_of(const Module& module, const Function& function) {
    if (function.named && function.role != Role::cold) return function;
    std::set<const Function*> examined;
    for (const Offset target : jumps_out(module, function)) {
        const Function* const other = module.function_at(target);
        if (!other || other->address == target || other->role == Role::cold || other->role == Role::stub) continue;
        if (function.role == Role::cold) return *other;
        if (!examined.insert(other).second) continue;
        if (std::ranges::count(jumps_out(module, *other), static_cast<Offset>(function.address)) > 0) return *other;
    }
    return function;
}

std::optional<FlowGraph> flow_graph_of(const Module& module, const Function& function, const Function& part) {
    return Builder(module, function).build(part);
}

} // namespace pleat::x86
