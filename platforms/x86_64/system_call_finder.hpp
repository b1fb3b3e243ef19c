#pragma once

#include "platforms/elf/module.hpp"
#include "platforms/x86_64/instruction.hpp"

#include <vector>

namespace pleat::x86 {

/// A `syscall` instruction.
struct SystemCallSite {
    Offset address = 0;
    std::optional<std::uint32_t> number; ///< nothing if that is known only at run time
    const Function* function = nullptr;  ///< null if neither a symbol nor an unwind table covers it
};

/// The instructions of a module that may make one of these system calls. It needs no names: it follows constants
/// through the registers, and whatever else reaches rax may be any call.
std::vector<SystemCallSite> find_system_calls(const Module& module, std::span<const std::uint32_t> numbers);

} // namespace pleat::x86
