#pragma once

#include "platforms/runtimes/runtime.hpp"

// A JIT compiler's code lies in no module, so it has no symbols. Most compilers can list it for perf, in a perf map
// (/tmp/perf-PID.map) or in a jitdump file, which also has lines.
//
// Once a sample has generated code that no other runtime names, file_reader looks for those files and follows them as
// they grow. perf_map and jitdump parse them into a code_map, and names makes functions of the entries that samples
// hit. Where much time stays unnamed, hints says which flag would help.
//
// The files are the program's own text, in a folder that anybody can write to. So only regular files of the process's
// owner are read, never by the daemon's own thread, and what is kept of them is bounded.
namespace pleat::jit {

/// It must be the last in the list, since it takes what the others leave.
std::unique_ptr<Runtime> make_runtime(RuntimeHost& host);

} // namespace pleat::jit
