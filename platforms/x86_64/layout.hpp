#pragma once

#include "platforms/x86_64/code_map.hpp"

#include <map>
#include <set>

// A probe needs a five-byte jump at an instruction that may be one byte long, among bytes that other code may jump to.
//
// CodeMap finds each function's instructions, and which of them control can enter. Planner picks a Region of whole
// instructions around each probe point. Trampoline joins the probe's code with copies of those instructions, adjusted
// for their new address. docs/architecture.md shows the ways in which a region leads to its trampoline.
//
// Control may enter a region only at its first byte. No byte belongs to two regions. A moved call pushes its original
// return address. Bytes that may be data stay where they are. This folder only computes bytes, and linux/probes writes
// them.
namespace pleat::x86 {

constexpr Offset jump_size = 5;
constexpr Offset hop_size = 2;

/// Why an instruction is moved.
enum class PointKind : std::uint8_t {
    entry,
    loop, ///< it jumps to the entry, and must pass by the entry's probe
    ret,
    jump_to_ret, ///< it leads to a `ret` that has no room for a jump of its own
    fall_to_ret,
    jump_to_system_call,
    fall_to_system_call,
    after_system_call,
    open_exit,
    stack_cut,
    way_in, ///< in another function: it calls or jumps to this one, which is a lone `ret`
};

/// Whole instructions that run in the probe's code instead. Nothing enters them but at the first.
struct Region {
    /// How its first bytes lead there.
    enum class Link : std::uint8_t {
        jump,
        hop, ///< a short jump to `landing`, which holds the jump
        pun, ///< a jump whose last bytes are those of the instructions that follow, unchanged
    };

    std::span<const Instruction> instructions;
    Offset end = 0; ///< of the bytes that it may overwrite, which can take in padding
    Link link = Link::jump;
    Offset landing = 0;

    Offset begin() const { return instructions.front().address; }
};

struct Layout {
    std::vector<Region> regions;
    std::set<std::pair<Offset, PointKind>> points;

    bool has(Offset address, PointKind kind) const { return points.contains({address, kind}); }
};

/// The bytes of one process's copy of a module that patches have taken.
class Claims {
public:
    bool free(Offset begin, Offset end) const;
    void give_back(const Layout& layout);
    void take(const Region& region);
    /// It may yield.
    void clear() { clear_gradually(taken_); }

    /// Where threads that are still in older probe code will come back. No region may span one.
    std::set<Offset> seams;

private:
    std::map<Offset, Offset> taken_;
};

/// Adds probe points to a function's layout, taking the bytes that they need.
class Planner {
public:
    Planner(CodeMap& map, const Function& function, Claims& claims, Layout& layout);

    /// Does beforehand whatever could take long in planning the function. It may yield.
    static void analyse_ahead(CodeMap& map, const Function& function);

    /// These return false if there is no room.
    bool add_entry();
    bool add_exits();
    /// In place of both, for a function that is a lone `ret`.
    bool add_ways_in();
    bool add_system_calls(std::span<const Offset> sites);
    bool add_after_system_call(Offset site);
    bool add(Offset address, PointKind kind);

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

} // namespace pleat::x86
