#pragma once

#include "platforms/arch/stepping.hpp"
#include "platforms/linux/tracing/process.hpp"

namespace pleat {

using arch::Breakpoint;
using arch::DebugRegisters;
using arch::Operation;

Operation operation_at(const Process& process, Address address);
/// The instruction that wrote just before a data breakpoint stopped the thread.
Operation find_last_writer(const Process& process, const Registers& registers, Address begin, std::size_t size);

/// `solve+0x1c`, `libc.so.6/memset+0x80`, or the bare address.
std::string place_name(const Process& process, Address address);

} // namespace pleat
