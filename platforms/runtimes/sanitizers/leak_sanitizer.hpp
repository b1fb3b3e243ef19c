#pragma once

#include "platforms/elf/elf_file.hpp"

// LeakSanitizer traces its own process at exit, so pleat must know beforehand which programs have it. It is recognised
// by the names of its libraries, or by its text in a program that has it linked in. A wrong yes only costs some time.
namespace pleat::lsan {

/// Whether a list of libraries or symbols, such as LD_PRELOAD, names its runtime.
bool is_named_in(std::string_view names);
bool is_used_by(const ElfFile& program);

} // namespace pleat::lsan
