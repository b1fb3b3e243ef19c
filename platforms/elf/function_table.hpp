#pragma once

#include "platforms/elf/runtime_table.hpp"
#include "platforms/elf/unwind_tables.hpp"

#include <map>

namespace pleat {

/// A file's code, cut into functions by its symbols and unwind tables.
struct FunctionTable {
    /// `runtime` may be null.
    FunctionTable(const ElfFile& file, std::span<const SymbolTable> symbols, const UnwindTables& unwinding,
                  Dialect dialect, const RuntimeTable* runtime);

    const Function* at(LinkAddress address) const;
    /// The alias that a programmer uses; empty if it has none.
    std::string_view linker_name(const Function& function) const;
    /// The linker name that its procedure's name comes from.
    std::string_view procedure_alias(const Function& function) const;

    /// One linker name of a function.
    struct Alias {
        const char* text = nullptr;
        std::uint32_t length = 0;
        std::uint32_t function = 0;

        std::string_view name() const { return {text, length}; }
    };

    std::vector<Function> functions;
    std::vector<Alias> aliases;
    /// For each function that is named, the index of its best alias.
    std::vector<std::uint32_t> best_aliases;
    /// The clones and pieces that the compiler named after another alias than the best, each with that best alias.
    std::map<const Function*, std::string_view> renamed;
    /// The closures that would share a name with others, each with its number among those, from 1.
    std::map<const Function*, std::size_t> ordinals;
};

} // namespace pleat
