#pragma once

#include <array>
#include <cstdint>

namespace pleat {

/// Registers as DWARF numbers them on x86-64.
namespace dwarf_register {
enum : std::uint8_t {
    rbx = 3,
    frame_pointer = 6,
    stack_pointer = 7,
    r12 = 12,
    r13,
    r14,
    r15,
    program_counter,
    cfa,
    none
};
} // namespace dwarf_register

/// How to get the caller's registers from those before one instruction.
struct FrameRule {
    /// `base + offset`, or the word stored there plus `addend`.
    struct Value {
        std::uint8_t base = dwarf_register::none;
        bool stored = false;
        std::int16_t addend = 0;
        std::int32_t offset = 0;
    };

    static constexpr std::array<std::uint8_t, 7> restored{dwarf_register::program_counter,
                                                          dwarf_register::frame_pointer,
                                                          dwarf_register::rbx,
                                                          dwarf_register::r12,
                                                          dwarf_register::r13,
                                                          dwarf_register::r14,
                                                          dwarf_register::r15};

    Value cfa; ///< the caller's stack pointer
    std::array<Value, restored.size()> registers;
    /// The caller was interrupted, so its address is no return address.
    bool signal_frame = false;
};

} // namespace pleat
