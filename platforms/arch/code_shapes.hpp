#pragma once

#include "platforms/elf/module.hpp"

// What can be told quickly from a few instructions, where no table says it.
namespace pleat::arch {

/// Whether the instruction at `address` belongs to a short loop that tells the processor that it spins.
bool in_spin_loop(const Module& module, LinkAddress address);

struct FrameShape {
    std::uint64_t fixed_size = 0; ///< how far the function's first instructions move the stack pointer
    bool varies = false;          ///< it also moves it by no constant, as for alloca or to align it
};

FrameShape frame_shape(const Module& module, const Function& function);

/// Whether the code seems to make one of these system calls by its number: with the instruction itself, or through
/// the C library's `syscall`, whose address the loader puts at `syscall_slot`. Nothing is decoded, so chance can say
/// yes, and a number that is computed is not found.
bool makes_system_call(const Segment& code, std::span<const int> numbers, std::optional<LinkAddress> syscall_slot);

} // namespace pleat::arch
