#pragma once

#include "processor/dwarf_registers.hpp"

// What HotSpot does not export of its frames on this processor. It comes from frame_x86.hpp and the template
// interpreter's generator, and is the same from version 9 to 25.
namespace pleat::hotspot {

/// In bytes from an interpreted frame's frame pointer.
namespace interpreter_slot {
constexpr int return_address = 8;
constexpr int saved_frame_pointer = 0;
constexpr int sender_sp = -8; ///< the caller's own stack pointer, which an adapter or the locals have moved
constexpr int last_sp = -16;  ///< 0 unless the method is calling another
constexpr int method = -24;
constexpr int bytecode = -64; ///< as of its last call
constexpr int lowest = -72;
} // namespace interpreter_slot

/// On entry to the interpreter, these hold the method and the caller's own stack pointer.
constexpr std::uint8_t method_register = dwarf_register::rbx;
constexpr std::uint8_t sender_sp_register = dwarf_register::r13;
/// After that, this points at the bytecode that is being run.
constexpr std::uint8_t bytecode_register = dwarf_register::r13;

} // namespace pleat::hotspot
