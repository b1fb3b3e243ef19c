#pragma once

#include "platforms/runtimes/runtime.hpp"

// The native stack of a Python program shows only the interpreter. The Python functions are in CPython's own lists of
// frames, which are read here from outside.
//
// runtime finds the interpreter in any module and tells its version, and layout has that version's offsets.
// stack_reader finds a thread's states, frame_chain puts their frames among the native ones, and code_objects gives
// each a name and a line.
//
// The lists change as the thread runs, so it must be stopped or blocked. Even then they may be half made, and other
// threads change the objects, so all is read through a MemoryView, which bounds the work. Frames that are known to be
// there and cannot be read get a stand-in, and the summary says why.
namespace pleat::cpython {

std::unique_ptr<Runtime> make_runtime(RuntimeHost& host);

} // namespace pleat::cpython
