#pragma once

#include "platforms/elf/module.hpp"

namespace pleat::x86 {

/// Whether the code seems to make one of these system calls by its number: with the instruction itself, or through
/// the C library's `syscall`, whose address the loader puts at `syscall_slot`. Nothing is decoded, so chance can say
/// yes, and a number that is computed is not found.
bool makes_system_call(const Segment& code, std::span<const int> numbers, std::optional<Address> syscall_slot);

} // namespace pleat::x86
