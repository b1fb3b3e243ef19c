#include "frontend/report/code_tables.hpp"

#include "common/model/code_hierarchies.hpp"
#include "frontend/store/sampling_errors.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

/// Of all processor time. Less is not worth a row.
constexpr double least_share = 0.005;
/// A line of a template can be in many procedures.
constexpr double share_of_sole_holder = 0.9;

/// The processor time of each node of a hierarchy, and for the innermost node of each sample, by procedure.
struct NodeTimes {
    std::unordered_map<NodeId, SampledTimes> inclusive;
    std::unordered_map<NodeId, SampledTimes> own;
    std::unordered_map<NodeId, std::map<NodeId, Nanos>> procedures;
};

class CodeTables {
public:
    CodeTables(const Store& store, std::size_t phase, int columns) : store_(store), columns_(columns) {
        each_sample(store, store.phases()[phase].span, [&](NodeId, CallId call, NodeListId nodes, const auto& times) {
            if (processor_time(times) == 0) return;
            all_ += times;
            by_list_[nodes] += times;
            by_list_and_procedure_[std::uint64_t{nodes} << 32 | function_of(call)] += processor_time(times);
        });
        if (const auto cpu = store.find({metric::cpu})) marks_ |= store.infos()[*cpu].marks & partial;
    }

    std::string lines(NodeId top, std::size_t most_rows) const {
        const Resources& resources = store_.resources;
        const NodeTimes times = times_below(top);
        Table table("rrnn");
        table.add({"share", "cpu", "line", "in"});
        const std::vector<NodeId> ranked = hottest(times.own, most_rows);
        for (const NodeId line : ranked) {
            const auto& holders = times.procedures.at(line);
            const auto [procedure, time] = *std::ranges::max_element(holders, {}, [](auto& one) { return one.second; });
            const bool is_shared =
                to_seconds(time) < share_of_sole_holder * to_seconds(processor_time(times.own.at(line)));
            table.add({share_text(times.own.at(line)), time_text(times.own.at(line)),
                       short_name(resources[line].parent) + ":" + resources[line].name,
                       resources.procedure_label(procedure) + (is_shared ? " and others" : "")});
        }
        return ranked.empty() ? "" : part("lines", top, table);
    }

    std::string loops(NodeId top, std::size_t most_rows) const {
        const Resources& resources = store_.resources;
        const NodeTimes times = times_below(top);
        Table table("rrrnn");
        table.add({"share", "own", "inclusive", "loop", "in"});
        const std::vector<NodeId> ranked = hottest(times.own, most_rows);
        for (const NodeId loop : ranked)
            table.add({share_text(times.own.at(loop)), time_text(times.own.at(loop)),
                       time_text(times.inclusive.at(loop)), resources[loop].name, resources.path(loop).front()});
        return ranked.empty() ? "" : part("loops", top, table);
    }

private:
    /// The one whose line a sample has: a runtime's function comes before the native code that serves it.
    NodeId function_of(CallId call) {
        const auto [entry, is_new] = functions_.try_emplace(call, store_.stacks[call].procedure);
        for (; is_new && call != no_call; call = store_.stacks[call].parent) {
            const CodeKind& kind = store_.resources[store_.stacks[call].procedure].code;
            const bool is_stub = kind.form == CodeKind::Form::jit && kind.owner == CodeKind::Owner::runtime;
            if (!kind.is_runtime_function() || is_stub) continue;
            entry->second = store_.stacks[call].procedure;
            break;
        }
        return entry->second;
    }

    /// The innermost first.
    std::vector<NodeId> nodes_below(NodeId top, NodeListId list) const {
        std::vector<NodeId> nodes = store_.node_lists.nodes(list);
        std::erase_if(nodes, [&](NodeId node) { return store_.resources.root_of(node) != top; });
        return nodes;
    }

    NodeTimes times_below(NodeId top) const {
        NodeTimes times;
        for (const auto& [list, time] : by_list_) {
            const std::vector<NodeId> nodes = nodes_below(top, list);
            if (!nodes.empty()) times.own[nodes.front()] += time;
            std::set<NodeId> around;
            for (NodeId node : nodes)
                for (; node != top; node = store_.resources[node].parent) around.insert(node);
            for (const NodeId node : around) times.inclusive[node] += time;
        }
        for (const auto& [key, time] : by_list_and_procedure_)
            if (const std::vector<NodeId> nodes = nodes_below(top, key >> 32); !nodes.empty())
                times.procedures[nodes.front()][static_cast<NodeId>(key)] += time;
        return times;
    }

    double share_of(const SampledTimes& times) const {
        return to_seconds(processor_time(times)) / to_seconds(processor_time(all_));
    }

    /// Stand-ins, and files as a whole, are on the first level.
    std::vector<NodeId> hottest(const std::unordered_map<NodeId, SampledTimes>& times, std::size_t most) const {
        std::vector<NodeId> nodes;
        for (const auto& [node, time] : times)
            if (store_.resources.depth(node) > 1 && share_of(time) >= least_share) nodes.push_back(node);
        std::ranges::sort(nodes, {}, [&](NodeId node) { return std::pair(-processor_time(times.at(node)), node); });
        nodes.resize(std::min(nodes.size(), most));
        return nodes;
    }

    /// The shortest tail of a file's path that no other has.
    std::string short_name(NodeId file) const {
        const std::string& path = store_.resources[file].name;
        const auto& files = store_.resources[store_.resources[file].parent].children;
        for (std::size_t slash = path.rfind('/'); slash != 0 && slash != path.npos;
             slash = path.rfind('/', slash - 1)) {
            const std::string tail = "*" + path.substr(slash);
            if (std::ranges::count_if(files, [&](const auto& one) { return node_matches(tail, one.first); }) == 1)
                return path.substr(slash + 1);
        }
        return path;
    }

    std::string time_text(const SampledTimes& times) const {
        return duration_text(to_seconds(processor_time(times)), {error_of(times, all_, on_processor)});
    }

    std::string share_text(const SampledTimes& times) const {
        return percent_text(share_of(times),
                            {error_of(times, all_, on_processor) / to_seconds(processor_time(all_)), false});
    }

    std::string part(std::string_view what, NodeId top, const Table& table) const {
        const Marks marks = marks_ | (has_unknown_nodes(store_, top) ? partial : 0);
        return fmt::format("\nHottest {} ({})\n{}", what, marks_text(marks), table.text(columns_));
    }

    const Store& store_;
    int columns_;
    Marks marks_ = estimated;
    SampledTimes all_{};
    std::unordered_map<NodeListId, SampledTimes> by_list_;
    std::unordered_map<std::uint64_t, Nanos> by_list_and_procedure_;
    std::unordered_map<CallId, NodeId> functions_;
};

} // namespace

std::string hottest_lines_and_loops(const Store& store, std::size_t phase, int columns, std::size_t most_rows) {
    if (!store.hierarchies().find(source_hierarchy) || !store.hierarchies().find(loop_hierarchy)) return {};
    const CodeTables tables(store, phase, columns);
    return tables.lines(store.resources.root_named(store.hierarchies().find(source_hierarchy)->name), most_rows) +
           tables.loops(store.resources.root_named(store.hierarchies().find(loop_hierarchy)->name), most_rows / 2);
}

} // namespace pleat
