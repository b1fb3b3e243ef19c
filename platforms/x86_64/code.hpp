#pragma once

#include "platforms/arch/arch.hpp"

// x86-64 has instructions of 1 to 15 bytes, and compilers put data among them. A probe's jump takes five, so it may
// cover several instructions, any of which other code may jump to.
//
// This folder defines what platforms/arch declares; its own helpers are in pleat::x86. CodeMap finds each function's
// instructions, and which of them control can enter. Planner picks whole instructions around each probe point, and
// trampoline.cpp copies them. The code that goes into programs is assembled from asm/, and found by name (snippet).
//
// Bytes that may be data stay where they are. A moved call pushes its original return address. A probe keeps its
// thread's slot at %gs, and runs below the red zone.
namespace pleat::x86 {

using namespace arch;

inline Code operator""_code(const char* bytes, std::size_t size) { return {bytes, size}; }

/// `mov`, to the register with this number in the processor's encoding: rax is 0.
inline Code load_constant(int number, std::uint64_t value) {
    return Code{static_cast<char>(0x48 | number >> 3), static_cast<char>(0xb8 | (number & 7))} + little_endian(value);
}

} // namespace pleat::x86
