// The names of libraries, files and functions tell whose code a frame is, and what it waits for. This folder holds
// what pleat knows of the names in glibc, C++, Rust, Go, OpenMP, MPI and Python, and of launchers.
//
// It needs nothing but names, and so it also serves for recordings of format 1, which have no kinds.
//
// What the lists lack counts as the user's code, or a library's if its file is installed, and as waiting for nothing.
#pragma once

#include "common/model/code_kind.hpp"

namespace pleat {

CodeKind code_kind_of(const CodeName& name);

} // namespace pleat
