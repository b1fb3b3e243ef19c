// Picks the instructions that a probe's jump replaces.
#include "platforms/arch/layout.hpp"
#include "platforms/x86_64/code_map.hpp"

#include <algorithm>

namespace pleat::x86 {
namespace {

/// A function's own probes have first call on this much of its start.
constexpr Offset reserved_start = 8;
constexpr Offset page_size = 4096;

bool is_dead_padding(const Instruction& instruction) {
    return instruction.padding && !instruction.reachable && !instruction.entered;
}

/// Whether it is a branch that no probe of its function will want.
bool stays_inside(const Instruction& instruction, const Function& function) {
    return instruction.flow == Flow::branch && instruction.target - function.address - 1 < function.size;
}

/// A program may drop any page of its code, which then comes back from the file. A jump must go as a whole.
bool on_one_page(Offset first, Offset last) { return first / page_size == last / page_size; }

/// Whether a short jump at `from` can lead to a jump at `to`.
bool in_reach(Offset from, Offset to) {
    return to - (from + hop_size) + 128 < 256 &&
           on_one_page(std::min(from, to), std::max(from + hop_size, to + jump_size) - 1);
}

/// The functions that have bytes within a short jump of the address, nearest first.
std::vector<const Function*> neighbours(const Module& module, const Function& function, Offset from) {
    std::vector<const Function*> found{&function};
    const auto all = module.functions();
    for (const Function* other = &function; other != all.data() && other->address + 126 > from;)
        found.push_back(--other);
    for (const Function* other = &function + 1; other != std::to_address(all.end()) && other->address < from + 130;
         ++other)
        found.push_back(other);
    std::erase_if(found, [](const Function* other) { return other->role == Function::Role::stub; });
    return found;
}

std::span<const Instruction> within_reach(const FunctionCode& code, Offset from) {
    return {std::ranges::lower_bound(code.instructions, from - std::min<Offset>(from, 140), {}, &Instruction::address),
            std::ranges::lower_bound(code.instructions, from + 140, {}, &Instruction::address)};
}

class Planner final : public LayoutBuilder {
public:
    Planner(CodeMap& map, const Function& function, Claims& claims, Layout& layout);

    static void analyse_ahead(CodeMap& map, const Function& function);

    bool add_entry() override;
    bool add_exits() override;
    bool add_ways_in() override;
    bool add_system_calls(std::span<const Offset> sites) override;
    bool add_after_system_call(Offset site) override;
    bool add(Offset address, PointKind kind) override;

private:
    bool joins(const Instruction& instruction) const;
    bool movable(const Instruction& instruction) const;
    std::optional<Region> region_around(const Instruction& core, Offset size, bool with_call) const;
    bool add_by_jump_or_hop(const Instruction& core, bool with_call);
    bool find_landing(Region& region, bool with_call);
    bool add_ways_to(const Instruction& target, PointKind falling, PointKind jumping);
    bool place(Offset address, PointKind kind, bool with_pun);
    void keep(const Region& region);

    CodeMap& map_;
    const Function& function_;
    const FunctionCode& code_;
    Claims& claims_;
    Layout& layout_;
};

Planner::Planner(CodeMap& map, const Function& function, Claims& claims, Layout& layout)
    : map_(map), function_(function), code_(map.code(function)), claims_(claims), layout_(layout) {}

void Planner::analyse_ahead(CodeMap& map, const Function& function) {
    const FunctionCode& code = map.code(function);
    if (code.instructions.empty()) return;
    const auto begin = static_cast<Offset>(function.address);
    // A small neighbour takes no time to speak of, and is seldom needed.
    for (const Offset from : {begin, begin + function.size})
        for (const Function* const other : neighbours(map.module(), function, from))
            if (other->size > page_size) map.code(*other);
    if (code.instructions.back().end() == begin + 1) map.ways_into(function);
}

bool Planner::add_entry() {
    return add(code_.entry, PointKind::entry) &&
           std::ranges::all_of(code_.loops, [&](Offset loop) { return add(loop, PointKind::loop); });
}

bool Planner::add_exits() {
    return std::ranges::all_of(code_.open_exits, [&](Offset jump) { return add(jump, PointKind::open_exit); }) &&
           std::ranges::all_of(code_.returns, [&](Offset ret) {
               return place(ret, PointKind::ret, false) ||
                      add_ways_to(*code_.at(ret), PointKind::fall_to_ret, PointKind::jump_to_ret) ||
                      add(ret, PointKind::ret);
           });
}

bool Planner::add_ways_in() {
    const auto ways =
        code_.instructions.front().flow == Flow::ret && function_.size == 1 ? map_.ways_into(function_) : std::nullopt;
    return ways && std::ranges::all_of(*ways, [&](Offset way) {
               return Planner(map_, *map_.module().function_at(way), claims_, layout_)
                   .place(way, PointKind::way_in, false);
           });
}

bool Planner::add_system_calls(std::span<const Offset> sites) {
    return std::ranges::all_of(sites, [&](Offset site) {
        // Nothing can follow a moved call, which returns to its own place.
        const Instruction* const before = code_.holding(site - 1);
        return !(before && before->is_call()) &&
               add_ways_to(*code_.at(site), PointKind::fall_to_system_call, PointKind::jump_to_system_call);
    });
}

bool Planner::add_after_system_call(Offset site) {
    const Instruction* const next = code_.at(code_.at(site)->end());
    return next && place(next->address, PointKind::after_system_call, false);
}

bool Planner::add(Offset address, PointKind kind) { return place(address, kind, true); }

bool Planner::movable(const Instruction& instruction) const {
    if (instruction.fixed || !instruction.reachable || !claims_.free(instruction.address, instruction.end()))
        return false;
    const auto bytes = map_.module().bytes_at(instruction.address);
    // A moved call pushes its return address first, and so cannot find its target by rsp.
    if (instruction.flow == Flow::indirect_call && bytes[instruction.operand_at] >> 6 != 3 &&
        (bytes[instruction.operand_at] & 7) == 4 && !instruction.may_fault)
        return false;
    // In Go, only the check of the stack's size, through r14, is sure not to fault.
    const bool checks_stack = instruction.size == 4 && bytes[1] == 0x3b && bytes[2] == 0x66;
    return !map_.is_go() || !instruction.may_fault || checks_stack;
}

/// Whether the instruction can be in a region behind another.
bool Planner::joins(const Instruction& instruction) const {
    return !instruction.entered && !claims_.return_points.contains(instruction.address) && !map_.is_go();
}

/// A region of at least `size` bytes that holds `core`: forwards if that will do, else backwards too.
std::optional<Region> Planner::region_around(const Instruction& core, Offset size, bool with_call) const {
    const Instruction* const all_end = std::to_address(code_.instructions.end());
    const auto fits = [&](const Instruction& instruction) {
        return movable(instruction) && (with_call || !instruction.is_call());
    };
    if (!fits(core)) return std::nullopt;
    const Instruction *first = &core, *last = &core;
    while (last->end() - first->address < size && last + 1 != all_end && last->falls_through() && joins(last[1]) &&
           fits(last[1]))
        ++last;
    Offset end = last->end();
    for (const Instruction* next = last + 1; end - first->address < size && next != all_end && is_dead_padding(*next);
         ++next)
        while (end < next->end() && end - first->address < size && claims_.free(end, end + 1)) ++end;
    while (end - first->address < size && first != code_.instructions.data() && joins(*first) &&
           first[-1].falls_through() && fits(first[-1]))
        --first;
    if (end - first->address < size) return std::nullopt;
    return Region{{first, last + 1}, end};
}

void Planner::keep(const Region& region) {
    claims_.take(region);
    layout_.regions.push_back(region);
}

/// Finds five bytes near the region: padding, or else the tail of other instructions that are moved to make room.
bool Planner::find_landing(Region& region, bool with_call) {
    const auto spare = [&](Offset begin, Offset end) {
        return claims_.free(begin, end) && (end <= region.begin() || begin >= region.end);
    };
    const std::vector<const Function*> near = neighbours(map_.module(), function_, region.begin());
    for (const Function* const other : near) {
        const auto stretch = within_reach(map_.code(*other), region.begin());
        // From the far end, since the instruction before the padding may want its start.
        for (std::size_t i = stretch.size(), room = 0; i-- > 0;) {
            if (!is_dead_padding(stretch[i])) room = 0;
            for (Offset at = stretch[i].end(); is_dead_padding(stretch[i]) && at-- > stretch[i].address;) {
                ++room;
                if (room < jump_size || !in_reach(region.begin(), at) || !spare(at, at + jump_size)) continue;
                region.landing = at;
                return true;
            }
        }
    }
    for (const Function* const other : near) {
        const auto stretch = within_reach(map_.code(*other), region.begin());
        for (std::size_t first = 0, last = 0; last < stretch.size(); ++last) {
            const Instruction& next = stretch[last];
            // What comes just before a return is left for the return's own probe.
            const bool before_return = last + 1 < stretch.size() && stretch[last + 1].flow == Flow::ret;
            // A loop's jump must come after the entry in the trampoline, and another function may want its own jumps.
            const bool own_jump = other == &function_ && next.flow == Flow::jump && next.target != other->address;
            const bool suits = next.flow == Flow::next || stays_inside(next, *other) ||
                               (with_call && (next.flow == Flow::call || own_jump));
            if (!suits || before_return || next.may_be_data || !movable(next) || !spare(next.address, next.end()) ||
                next.address < other->address + reserved_start) {
                first = last + 1;
                continue;
            }
            if (!joins(next)) first = last;
            while (first < last && next.end() - stretch[first + 1].address >= 2 * jump_size) ++first;
            region.landing = stretch[first].address + jump_size;
            if (next.end() < region.landing + jump_size || !in_reach(region.begin(), region.landing)) continue;
            keep({stretch.subspan(first, last - first + 1), next.end()});
            return true;
        }
    }
    return false;
}

bool Planner::add_by_jump_or_hop(const Instruction& core, bool with_call) {
    auto region = region_around(core, jump_size, with_call);
    if (!region || !on_one_page(region->begin(), region->begin() + jump_size - 1)) {
        region = region_around(core, hop_size, with_call);
        if (!region || !find_landing(*region, with_call)) return false;
        region->link = Region::Link::hop;
    }
    keep(*region);
    return true;
}

bool Planner::place(Offset address, PointKind kind, bool with_pun) {
    const Instruction& core = *code_.at(address);
    bool placed = std::ranges::any_of(layout_.regions, [&](const Region& region) {
        return address >= region.begin() && address < region.instructions.back().end();
    });
    // A moved call costs the processor its guess at where the callee returns.
    placed = placed || add_by_jump_or_hop(core, false) || add_by_jump_or_hop(core, true);
    for (Offset size = jump_size - 1; with_pun && !placed && size > 0; --size) {
        auto region = region_around(core, size, false);
        if (!region) continue;
        region->link = Region::Link::pun;
        keep(*region);
        placed = true;
    }
    if (placed) layout_.points.emplace(address, kind);
    return placed;
}

bool Planner::add_ways_to(const Instruction& target, PointKind falling, PointKind jumping) {
    if (&target == code_.instructions.data() ||
        (target.entered && std::ranges::find(code_.local_labels, target.address) == code_.local_labels.end()))
        return false;
    const Instruction& before = (&target)[-1];
    if (before.reachable && before.falls_through() && !add(before.address, falling)) return false;
    return std::ranges::all_of(code_.instructions, [&](const Instruction& jump) {
        return !jump.reachable || !jump.is_direct_jump() || jump.target != target.address || add(jump.address, jumping);
    });
}

} // namespace
} // namespace pleat::x86

namespace pleat::arch {

const Offset jump_size = 5;
const Offset hop_size = 2;
static_assert(jump_size <= longest_jump);

std::unique_ptr<LayoutBuilder> LayoutBuilder::of(CodeMap& map, const Function& function, Claims& claims,
                                                 Layout& layout) {
    return std::make_unique<x86::Planner>(static_cast<x86::CodeMap&>(map), function, claims, layout);
}

void LayoutBuilder::analyse_ahead(CodeMap& map, const Function& function) {
    x86::Planner::analyse_ahead(static_cast<x86::CodeMap&>(map), function);
}

} // namespace pleat::arch
