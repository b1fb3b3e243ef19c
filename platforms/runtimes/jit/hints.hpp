#pragma once

#include "platforms/elf/loaded_module.hpp"

namespace pleat::jit {

/// A notice for a process that spends much time in generated code without names. It says how to get them, as far as
/// the modules tell whose code it is.
std::string unnamed_code_notice(std::span<const LoadedModule> modules);

} // namespace pleat::jit
