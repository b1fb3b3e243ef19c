#pragma once

#include "common/fiber.hpp"
#include "platforms/arch/code_map.hpp"

#include <map>
#include <set>

// A probe needs a jump at an instruction that may be shorter than one, among bytes that other code may jump to.
//
// A LayoutBuilder picks a Region of whole instructions around each probe point. A Trampoline joins the probe's code
// with copies of those instructions. docs/architecture.md shows the ways in which a region leads there. A processor
// whose instructions all have one size needs only the first.
//
// Control may enter a region only at its first byte. No byte belongs to two regions.
namespace pleat::arch {

/// No processor's jump_size is larger.
constexpr Offset longest_jump = 5;
/// Of a jump to a trampoline, and of the short jump that leads to such a one.
extern const Offset jump_size;
extern const Offset hop_size;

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
    std::set<Offset> return_points;

private:
    std::map<Offset, Offset> taken_;
};

inline bool Claims::free(Offset begin, Offset end) const {
    const auto after = taken_.lower_bound(end);
    return after == taken_.begin() || std::prev(after)->second <= begin;
}

inline void Claims::take(const Region& region) {
    // A landing in an evicted region lies within that region's claim.
    if (region.link == Region::Link::hop && free(region.landing, region.landing + jump_size))
        taken_[region.landing] = region.landing + jump_size;
    taken_[region.begin()] = region.end;
}

inline void Claims::give_back(const Layout& layout) {
    for (const Region& region : layout.regions) {
        taken_.erase(region.begin());
        if (region.link == Region::Link::hop) taken_.erase(region.landing);
    }
}

/// Adds probe points to a function's layout, taking the bytes that they need.
class LayoutBuilder {
public:
    static std::unique_ptr<LayoutBuilder> of(CodeMap& map, const Function& function, Claims& claims, Layout& layout);
    virtual ~LayoutBuilder() = default;

    /// Does beforehand whatever could take long in laying out the function. It may yield.
    static void analyse_ahead(CodeMap& map, const Function& function);

    /// These return false if there is no room.
    virtual bool add_entry() = 0;
    virtual bool add_exits() = 0;
    /// In place of both, for a function that is a lone return.
    virtual bool add_ways_in() = 0;
    virtual bool add_system_calls(std::span<const Offset> sites) = 0;
    virtual bool add_after_system_call(Offset site) = 0;
    virtual bool add(Offset address, PointKind kind) = 0;
};

} // namespace pleat::arch
