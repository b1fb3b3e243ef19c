#pragma once

#include "platforms/elf/module.hpp"

// Go programs are often stripped and have no .eh_frame, so ELF alone does not tell where their functions are. The
// runtime needs their names and extents for its own tracebacks, and keeps them in .gopclntab. That table is read here.
// Its offsets are not trusted: a damaged table, or one of an unknown version, gives no functions.
namespace pleat::go {

/// Null if the file holds no Go code.
const RuntimeTable* function_table_of(const ElfFile& file);

} // namespace pleat::go
