#pragma once

#include "platforms/linux/symbols/names.hpp"
#include "platforms/linux/symbols/unwind_tables.hpp"

namespace pleat {

/// A file's code, cut into functions by its symbols and unwind tables.
struct FunctionTable {
    FunctionTable(const ElfFile& file, std::span<const SymbolTable> symbols, const UnwindTables& unwinding,
                  Dialect dialect);

    const Function* at(Address address) const;

    /// One linker name of a function.
    struct Alias {
        std::string_view name;
        std::uint32_t function = 0;
    };

    std::vector<Function> functions;
    /// For each function, the alias that a programmer uses; empty if it has none.
    std::vector<std::string_view> names;
    std::vector<Alias> aliases;
};

/// Go keeps its own table of function names, which stripping leaves.
const Section* go_function_section(const ElfFile& file);

} // namespace pleat
