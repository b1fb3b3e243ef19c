#pragma once

#include "platforms/elf/elf_file.hpp"

// What reading a file needs to know of its processor. The processor's folder defines it.
namespace pleat {

/// The `e_machine` of the files that can be read.
extern const Elf64_Half machine_type;

/// The types of the relocations that store the bias plus an addend, a symbol's address, and a PLT entry's target.
extern const Elf64_Word relative_relocation;
extern const Elf64_Word absolute_relocation;
extern const Elf64_Word jump_slot_relocation;

/// The addresses that an ifunc resolver loads, among which are all that it can return.
std::vector<LinkAddress> addresses_loaded(const ElfFile& file, const Function& resolver);

/// Up to the first return or jump that no branch passes. 0 if there is none within `room` bytes.
std::uint32_t size_of_code(const ElfFile& file, LinkAddress begin, std::uint64_t room);

/// Adds the unknown code that these functions jump to, since their calls end there. They stay in order of address.
void add_tail_called_functions(const ElfFile& file, std::vector<Function>& functions);

} // namespace pleat
