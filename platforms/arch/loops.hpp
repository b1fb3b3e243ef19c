#pragma once

#include "platforms/arch/arch.hpp"

#include <algorithm>
#include <vector>

// The loops of a function, from its machine code alone.
//
// A loop is a strongly connected part of the control-flow graph. Its header is the instruction by which a depth-first
// search from the function's entry first gets in, and its inner loops are those that remain without the header. So a
// loop with several ways in is found too, and two source loops that share a header are one.
namespace pleat::arch {

/// A function with more bytes of code, those of its cold parts included, is not searched.
constexpr std::size_t largest_searched_function = std::size_t{4} << 20;

struct CodeRange {
    Offset begin = 0;
    Offset end = 0;

    bool operator==(const CodeRange&) const = default;
};

struct Loop {
    static constexpr std::uint32_t none = UINT32_MAX;

    Offset header = 0;
    std::uint32_t parent = none; ///< its place in LoopNest::loops
    /// The last instruction of each way back to the header, sorted. It mostly has the line of the `for` or `while`.
    std::vector<Offset> back_edges;
};

struct LoopNest {
    /// Code whose innermost loop is `loop`.
    struct Piece {
        CodeRange range;
        std::uint32_t loop = 0;
    };

    /// The function that was asked about or, for a cold part, the one that it belongs to.
    const Function* function = nullptr;
    /// Each is followed by all of its inner loops. Siblings are in the order of their headers.
    std::vector<Loop> loops;
    /// By address. They do not overlap, and some may lie in cold parts.
    std::vector<Piece> pieces;
    /// Nothing is known of its loops.
    bool too_large = false;

    /// The place in `loops` of the innermost loop that holds this byte, or Loop::none.
    std::uint32_t innermost(LinkAddress address) const {
        const auto after = std::ranges::partition_point(pieces, [&](auto& one) { return one.range.begin <= address; });
        return after != pieces.begin() && address < after[-1].range.end ? after[-1].loop : Loop::none;
    }

    /// The loop's code with that of its inner loops, by address.
    std::vector<CodeRange> body(std::uint32_t loop) const {
        std::uint32_t after = loop + 1;
        while (after < loops.size() && loops[after].parent != Loop::none && loops[after].parent >= loop) ++after;
        std::vector<CodeRange> ranges;
        for (const Piece& piece : pieces) {
            if (piece.loop < loop || piece.loop >= after) continue;
            if (!ranges.empty() && ranges.back().end == piece.range.begin)
                ranges.back().end = piece.range.end;
            else
                ranges.push_back(piece.range);
        }
        return ranges;
    }
};

/// It keeps nothing, and takes time about linear in the function's size. Any thread may call it, so give a function of
/// more than some 10 kB to in_background().
LoopNest find_loops(const Module& module, const Function& function);

} // namespace pleat::arch
