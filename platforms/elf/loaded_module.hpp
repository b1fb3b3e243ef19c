#pragma once

#include "common/time.hpp"
#include "platforms/elf/module.hpp"

namespace pleat {

/// A module at the place where it has been loaded.
struct LoadedModule {
    std::shared_ptr<const Module> module;
    Bias bias{};
    Address begin = 0; ///< of all its segments, in the process
    Address end = 0;
    bool executable = false;  ///< the process's main program
    std::uint64_t device = 0; ///< with the inode, as the maps give them
    std::uint64_t inode = 0;
    bool loader = false; ///< the kernel mapped it as the program's interpreter
    /// A second mapping of some of a loaded module's code, as V8 makes. `begin` and `end` are that mapping's.
    bool is_copy = false;
    mutable Nanos confirmed_at = 0;
    mutable bool replaced = false;

    bool is_same_as(const LoadedModule& other) const { return begin == other.begin && module == other.module; }

    const Function* function_at(Address address) const { return module->function_at(address - bias); }
    /// A function or variable by its exact linker name.
    std::optional<Address> symbol(std::string_view linker_name) const {
        const auto linked = module->symbol(linker_name);
        return linked ? std::optional(bias + *linked) : std::nullopt;
    }

    /// `main`, or `libc.so.6`, `malloc`.
    Path procedure_path(const Function& function) const {
        const std::string& name = module->procedure_name(function);
        return executable ? Path{name} : Path{module->name(), name};
    }
};

} // namespace pleat
