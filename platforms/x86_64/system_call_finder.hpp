#pragma once

#include "platforms/elf/module.hpp"
#include "platforms/x86_64/instruction.hpp"

#include <vector>

namespace pleat::x86 {

/// The instructions of a module that may make one of these system calls. It needs no names: it follows constants
/// through the registers, and whatever else reaches rax may be any call.
std::vector<SystemCallSite> find_system_calls(const Module& module, std::span<const std::uint32_t> numbers);

} // namespace pleat::x86
