#pragma once

#include "platforms/elf/module.hpp"

// What a sampler can tell from the instructions around an address, where no table says it.
namespace pleat::x86 {

/// Whether the instruction at `address` belongs to a short loop with a `pause` in it.
bool in_spin_loop(const Module& module, Address address);

/// How far the function's first instructions move the stack pointer.
std::uint64_t fixed_frame_size(const Module& module, const Function& function);

/// Where the call that returns to `address` leads: 0 if through a pointer, nothing if no call ends there.
std::optional<Address> call_before(const Module& module, Address address);

} // namespace pleat::x86
