#pragma once

#include "platforms/runtimes/jit/code_map.hpp"
#include "platforms/runtimes/runtime.hpp"

namespace pleat::jit {

/// The function that a piece of code belongs to. The names that V8, .NET and CPython write are taken apart, so that a
/// function is one node below its file or class however often it is compiled. Any other name stays as it is, below its
/// source file or else below `[jit]`.
RuntimeFunction function_of(const Code& code);

/// Whether it is one of the stubs through which `python -X perf` calls each function.
inline bool is_python_trampoline(const Code& code) { return code.name.starts_with("py::"); }
/// For such a stub whose function is on the stack anyway.
RuntimeFunction python_trampoline();

} // namespace pleat::jit
