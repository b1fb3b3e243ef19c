#pragma once

#include "platforms/elf/module.hpp"
#include "platforms/elf/runtime_table.hpp"

// Go programs are often stripped and have no .eh_frame, so ELF alone tells neither where their functions are nor how to
// unwind them. The runtime needs both for its own tracebacks, and keeps them in .gopclntab. That table is read here, in
// the layout of Go 1.18 and later. stack_switches finds the way back from the system stack to a goroutine's.
//
// The table's offsets are not trusted: a damaged table, or one of an unknown version, gives no functions.
namespace pleat::go {

/// Null if the file holds no Go code. The file must outlive the table.
std::unique_ptr<RuntimeTable> function_table_of(const ElfFile& file);

} // namespace pleat::go
