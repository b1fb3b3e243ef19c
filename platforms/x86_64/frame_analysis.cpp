#include "platforms/arch/frame_analysis.hpp"

#include "platforms/x86_64/decoding.hpp"
#include "platforms/x86_64/symbolic_state.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <sys/ucontext.h>
#include <unordered_set>

namespace pleat::arch {
namespace {

using namespace dwarf_register;
using namespace std::string_view_literals;
using x86::SymbolicState;
using Value = FrameRule::Value;

/// The ABI aligns the stack pointer to this at each call.
constexpr int call_alignment = 16;
constexpr int deepest_callee = 3;
constexpr std::size_t most_calls_on_path = 32;
constexpr std::size_t most_known_rules = 4096;
/// How far from a function the code is searched for references to it.
constexpr std::uint64_t neighbourhood = 512 << 10;

/// The paths that a search has yet to follow, the lowest rank first. It takes each address once.
template <class Path>
class Frontier {
public:
    using Rank = std::pair<std::size_t, std::uint64_t>;

    void add(Rank rank, LinkAddress address, const Path& path) {
        if (!seen_.contains(address.value())) waiting_.emplace(rank, std::pair(address, path));
    }

    std::optional<std::pair<LinkAddress, Path>> take() {
        while (!waiting_.empty()) {
            auto node = waiting_.extract(waiting_.begin());
            if (seen_.insert(node.mapped().first.value()).second) return std::move(node.mapped());
        }
        return std::nullopt;
    }

private:
    std::multimap<Rank, std::pair<LinkAddress, Path>> waiting_;
    std::unordered_set<std::uint64_t> seen_;
};

/// A bit for each register that the rule reads.
std::uint32_t registers_used(const FrameRule& rule) {
    std::uint32_t bits = 1U << rule.cfa.base | 1U << stack_pointer;
    for (const Value& value : rule.registers) bits |= 1U << value.base;
    return bits & ((1U << program_counter) - 1);
}

class ReturnSearch {
public:
    ReturnSearch(const CodeReader& code, int& budget, KnownRules& known, int depth = 0)
        : code_(code), budget_(budget), known_(known), depth_(depth) {}

    std::optional<DerivedRule> run(LinkAddress pc, std::optional<LinkAddress> callee) {
        Path first;
        if (callee) first.calls.push_back({*callee, first.state.stack_pointer()});
        add(pc, first);
        while (auto next = frontier_.take()) {
            if (const auto found = follow(next->first, next->second)) return found;
            if (budget_ <= 0) break;
        }
        return tail_call_;
    }

private:
    struct Call {
        LinkAddress target;
        Value stack_pointer;

        bool operator==(const Call&) const = default;
    };
    struct Path {
        SymbolicState state;
        std::vector<Call> calls;
        int block = -1;
    };
    struct Block {
        LinkAddress address;
        std::uint32_t unchanged = 0;
        int before = -1;
    };

    /// Returns mostly lie at a function's end.
    void add(LinkAddress address, const Path& path) {
        frontier_.add({path.calls.size(), ~address.value()}, address, path);
    }

    std::optional<DerivedRule> follow(LinkAddress address, Path& path) {
        const std::uint32_t unchanged = path.state.unchanged();
        blocks_.push_back({address, unchanged, path.block});
        path.block = static_cast<int>(blocks_.size()) - 1;
        const auto known = known_.find(address.value());
        if (known != known_.end() && (registers_used(known->second) & ~unchanged) == 0)
            return conclude(path, FrameRule(known->second));

        SymbolicState::Step step{Flow::next, address};
        for (; step.flow == Flow::next && budget_ > 0; --budget_)
            step = path.state.execute(code_(step.next), step.next);
        switch (step.flow) {
        case Flow::ret: return conclude(path, path.state.rule_at_start());
        case Flow::indirect_jump:
            if (step.through_table) return conclude(path, path.state.rule_at_start());
            // Most others belong to a switch.
            if (const auto rule = path.state.rule_at_start(); rule && !tail_call_ && path.state.has_popped())
                if (calls_can_return(path, *rule)) tail_call_ = {*rule, false};
            break;
        case Flow::call:
        case Flow::indirect_call:
            if (const Call call{step.target, path.state.stack_pointer()}; std::ranges::count(path.calls, call) == 0)
                path.calls.push_back(call);
            if (path.calls.size() <= most_calls_on_path) add(step.next, path);
            break;
        case Flow::branch: add(step.next, path); [[fallthrough]];
        case Flow::jump: add(step.target, path); break;
        default: break;
        }
        return std::nullopt;
    }

    /// After a call that never returns, a path runs on into another function, and so comes to a return with the stack
    /// as it was at the call. Only assembly makes calls from such a frame, and then to code that can be seen to return.
    bool calls_can_return(const Path& path, const FrameRule& rule) {
        return std::ranges::all_of(path.calls, [&](const Call& call) {
            if (rule.cfa.stored || rule.cfa.base != call.stack_pointer.base) return true;
            const std::int64_t frame = std::int64_t{rule.cfa.offset} - call.stack_pointer.offset;
            if (frame > 0 && frame % call_alignment == 0) return true;
            return frame > 0 && call.target != LinkAddress() && depth_ < deepest_callee && returns(call.target);
        });
    }

    bool returns(LinkAddress callee) {
        // A PLT entry may lead to `exit`.
        if (SymbolicState().execute(code_(callee), callee).through_table) return false;
        const auto found = ReturnSearch(code_, budget_, known_, depth_ + 1).run(callee, std::nullopt);
        return found && found->rule.cfa == Value{.base = stack_pointer, .offset = sizeof(Address)};
    }

    std::optional<DerivedRule> conclude(const Path& path, const std::optional<FrameRule>& rule) {
        if (!rule || !calls_can_return(path, *rule)) return std::nullopt;
        if (!path.calls.empty()) return DerivedRule{*rule, false};
        if (known_.size() > most_known_rules) known_.clear();
        for (int block = path.block; block > 0; block = blocks_[block].before)
            if ((registers_used(*rule) & ~blocks_[block].unchanged) == 0)
                known_[blocks_[block].address.value()] = *rule;
        return DerivedRule{*rule, true};
    }

    const CodeReader& code_;
    int& budget_;
    KnownRules& known_;
    int depth_;
    Frontier<Path> frontier_;
    std::vector<Block> blocks_;
    std::optional<DerivedRule> tail_call_;
};

std::int64_t signed_at(const std::uint8_t* bytes) {
    std::int32_t value = 0;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

} // namespace

std::optional<LinkAddress> call_before(const CodeReader& code, LinkAddress address) {
    for (const unsigned length : {5, 2, 3, 4, 6, 7}) {
        const auto instruction = x86::decode_first(code(address - length));
        if (!instruction || instruction->mnemonic != ZYDIS_MNEMONIC_CALL || instruction->length != length) continue;
        const auto& distance = instruction->raw.imm[0];
        return distance.is_relative ? address + distance.value.u : LinkAddress();
    }
    return std::nullopt;
}

std::optional<FrameRule> signal_return_rule(std::span<const std::uint8_t> code) {
    // rt_sigreturn's number is loaded into rax or eax.
    const std::string_view text = as_text(code);
    if (!text.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) && !text.starts_with("\xb8\x0f\0\0\0\x0f\x05"sv))
        return std::nullopt;
    const auto saved = [](std::size_t index) {
        const std::size_t offset = offsetof(ucontext_t, uc_mcontext.gregs) + index * sizeof(greg_t);
        return Value{.base = stack_pointer, .stored = true, .offset = static_cast<std::int32_t>(offset)};
    };
    return FrameRule{.cfa = saved(REG_RSP),
                     .registers = {saved(REG_RIP), saved(REG_RBP), saved(REG_RBX), saved(REG_R12), saved(REG_R13),
                                   saved(REG_R14), saved(REG_R15)},
                     .signal_frame = true};
}

std::optional<DerivedRule> rule_from_return(const CodeReader& code, LinkAddress pc, bool after_call, int budget,
                                            KnownRules& known) {
    const auto callee = after_call ? std::optional(call_before(code, pc).value_or(LinkAddress())) : std::nullopt;
    return ReturnSearch(code, budget, known).run(pc, callee);
}

std::optional<FrameRule> rule_from_start(const CodeReader& code, const Function& function, LinkAddress position,
                                         int budget) {
    struct Path {
        SymbolicState state;
        std::size_t calls = 0;
    };
    Frontier<Path> frontier;
    const auto add = [&](LinkAddress address, const Path& path) {
        if (address - function.address < function.size) frontier.add({path.calls, position - address}, address, path);
    };
    add(function.address, {});
    std::optional<FrameRule> at_switch;
    while (auto next = frontier.take()) {
        Path& path = next->second;
        SymbolicState::Step step{Flow::next, next->first};
        for (; step.flow == Flow::next; --budget) {
            if (budget <= 0) return std::nullopt;
            const LinkAddress address = step.next;
            if (address == position) return path.state.rule_here();
            step = path.state.execute(code(address), address);
            if (address < position && position < step.next)
                return step.flow == Flow::call || step.flow == Flow::indirect_call ? path.state.rule_here()
                                                                                   : std::nullopt;
        }
        if (step.flow == Flow::indirect_jump && !step.through_table && !path.state.has_popped() && !at_switch)
            at_switch = path.state.rule_here();
        if (step.flow == Flow::call || step.flow == Flow::indirect_call) {
            ++path.calls;
            add(step.next, path);
        }
        if (step.flow == Flow::branch) add(step.next, path);
        if (step.flow == Flow::branch || step.flow == Flow::jump) add(step.target, path);
    }
    // What no direct jump reaches is a case of a switch, if it belongs to the function at all.
    return function.named ? at_switch : std::nullopt;
}

std::vector<LinkAddress> likely_starts(const Segment& code, LinkAddress position, std::uint64_t reach) {
    constexpr std::size_t longest = 7;
    const std::uint64_t offset = position - code.address;
    const std::uint64_t end = std::min<std::uint64_t>(offset + neighbourhood, code.bytes.size());
    std::vector<LinkAddress> starts;
    const auto consider = [&](LinkAddress start) {
        if (position - start <= reach) starts.push_back(start);
    };
    for (std::uint64_t at = offset - std::min(offset, neighbourhood); at + longest <= end; ++at) {
        const std::uint8_t* const bytes = &code.bytes[at];
        if (bytes[0] == 0xe8) // call
            consider(code.address + at + 5 + static_cast<std::uint64_t>(signed_at(bytes + 1)));
        else if (bytes[0] == 0x8d && (bytes[1] & 0xc7) == 5) // lea, relative to the pc
            consider(code.address + at + 6 + static_cast<std::uint64_t>(signed_at(bytes + 2)));
    }
    std::ranges::sort(starts, std::greater());
    starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
    return starts;
}

} // namespace pleat::arch
