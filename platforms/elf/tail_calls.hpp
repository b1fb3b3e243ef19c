#pragma once

#include "platforms/elf/elf_file.hpp"
#include "platforms/elf/module.hpp"

namespace pleat {

/// Adds the unknown code that these functions jump to, since their calls end there. They stay in order of address.
void add_tail_called_functions(const ElfFile& file, std::vector<Function>& functions);

} // namespace pleat
