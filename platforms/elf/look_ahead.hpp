#pragma once

#include "platforms/elf/frame_rule.hpp"
#include "platforms/elf/memory_reader.hpp"

// Generated code has no unwind tables, and often no known start. But what it is about to do with its stack shows where
// its caller's registers are. The processor's folder defines how its instructions are followed.
//
// A rule for code in a module is derived once, from the instructions alone (arch/frame_analysis). This looks at one
// sample, and so it can use the values in its registers and stack: it gets past an aligned or reloaded stack pointer.
//
// Nothing decides a branch, so any path may be taken. The answer is a candidate that the caller must check.
namespace pleat {

/// A frame's registers by DWARF number, as far as they are known, and its stack.
struct FrameValues {
    std::span<const std::optional<Address>> registers;
    const MemoryReader& stack;

    std::optional<Address> word_at(Address address) const {
        Address word = 0;
        const bool is_read = stack(address, {reinterpret_cast<std::uint8_t*>(&word), sizeof word}) == sizeof word;
        return is_read ? std::optional(word) : std::nullopt;
    }

    std::optional<Address> of(const FrameRule::Value& value) const {
        const std::optional<Address> base = value.base < registers.size() ? registers[value.base] : std::nullopt;
        if (!base) return std::nullopt;
        const Address sum = *base + static_cast<Address>(value.offset);
        if (!value.stored) return sum;
        const std::optional<Address> word = word_at(sum);
        return word ? std::optional(*word + static_cast<Address>(value.addend)) : std::nullopt;
    }
};

/// Unknown if the sum does not fit.
FrameRule::Value plus(FrameRule::Value value, std::int64_t amount);

struct CodeAhead {
    const MemoryReader& memory;
    Address pc = 0;
    /// A jump to outside these leaves the code.
    Address begin = 0;
    Address end = 0;
    /// If not 0, its frame has this size at each call and outside its prologue and epilogue. It includes the return
    /// address, below which the caller's frame pointer is saved.
    std::uint32_t frame_size = 0;
    std::size_t most_instructions = 0;
};

/// The first point ahead at which the place of the return address is known.
struct WayOut {
    enum class Kind : std::uint8_t {
        returns,
        sets_frame_pointer,
        has_whole_frame,
        jumps, ///< out of the code or through a pointer, and no path does better; the rule takes it for a tail call
    };

    Kind kind = Kind::returns;
    Address address = 0;
    FrameRule rule;
    FrameRule::Value target; ///< of a jump through a register
};

std::optional<WayOut> look_ahead(const CodeAhead& code, const FrameValues& frame);

/// How far before its start the first branch in this code leads, of those that lead to its start or before.
std::optional<std::size_t> branch_back(std::span<const std::uint8_t> code);

/// Whether these bytes end with a call instruction. They need not start with an instruction.
bool ends_with_call(std::span<const std::uint8_t> code);

} // namespace pleat
