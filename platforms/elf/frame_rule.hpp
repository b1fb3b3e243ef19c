#pragma once

#include "processor/dwarf_registers.hpp"

#include <array>
#include <cstdint>

namespace pleat {

/// How to get the caller's registers from those before one instruction.
struct FrameRule {
    /// `base + offset`, or the word stored there plus `addend`.
    struct Value {
        std::uint8_t base = dwarf_register::none;
        bool stored = false;
        std::int16_t addend = 0;
        std::int32_t offset = 0;

        bool operator==(const Value&) const = default;
    };

    static constexpr auto restored = dwarf_register::restored;

    Value cfa; ///< the caller's stack pointer
    std::array<Value, restored.size()> registers;
    /// The caller was interrupted, so its address is no return address.
    bool signal_frame = false;
    /// The thread or coroutine began here, so there is no caller.
    bool outermost = false;
    /// The caller's frame may lie on another stack, and so at a lower address.
    bool switches_stack = false;
};

} // namespace pleat
