#pragma once

#include "platforms/elf/module.hpp"
#include "platforms/x86_64/instruction.hpp"

#include <vector>

namespace pleat::x86 {

/// The places in a module that may make one of these system calls, going by the bytes just before them. It needs no
/// names: it follows constants through the registers, and whatever else reaches rax may be any call.
std::vector<SystemCallSite> scan_for_system_calls(const Module& module, std::span<const std::uint32_t> numbers);
/// The instructions that do so, going by the whole functions around those places.
std::vector<SystemCallSite> confirm_system_calls(const Module& module, std::span<const SystemCallSite> possible,
                                                 std::span<const std::uint32_t> numbers);

} // namespace pleat::x86
