#pragma once

#include <array>
#include <cstdint>

namespace pleat::dwarf_register {

/// The registers that unwinding uses. `cfa` and `none` are no registers, and follow the highest number.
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

/// The return address, the frame pointer, and the other registers that a callee must preserve.
constexpr std::array<std::uint8_t, 7> restored{program_counter, frame_pointer, rbx, r12, r13, r14, r15};

} // namespace pleat::dwarf_register
