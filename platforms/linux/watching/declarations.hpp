#pragma once

#include "platforms/linux/symbols/address_space.hpp"

#include <elfutils/libdw.h>

namespace pleat {

/// A variable as the debug information or a symbol gives it.
struct Declaration {
    std::string name;              ///< with its namespaces, classes, function, module or common block
    std::string file;              ///< with the folders that the compiler was given
    Address address = 0;           ///< in the process; 0 if it has none
    const char* problem = nullptr; ///< why it has none
    std::optional<Dwarf_Die> type;
    std::size_t size = 0;    ///< of a symbol
    bool per_thread = false; ///< `address` counts from the thread pointer
    bool fortran = false;
};

/// What a search for a name has turned up.
struct Declarations {
    std::vector<Declaration> matching;
    std::vector<std::string> other_names;
    bool lacks_split_units = false; ///< some .dwo file was not found
};

/// `wanted` may leave out outer scopes, and may start with the end of a source file's path, as in `cache.c::hits`.
Declarations search_debug_information(const AddressSpace& space, const LoadedModule& loaded, const std::string& wanted);
/// By linker name or source name.
Declarations search_symbols(const LoadedModule& loaded, const std::string& wanted);

/// The attribute as a number, also from the declaration that `die` completes.
std::optional<std::int64_t> number_in(Dwarf_Die& die, unsigned attribute);
std::optional<Dwarf_Die> type_of(Dwarf_Die& die);
std::vector<Dwarf_Die> children_of(Dwarf_Die& die);

} // namespace pleat
