#pragma once

#include "platforms/elf/loaded_module.hpp"
#include "platforms/runtimes/mpi/injected/interface.hpp"

#include <map>

// The size of an MPI message depends on datatypes and communicators, whose layout is private to each library.
//
// sends lists the standard's sending functions. A probe notes the arguments of such a call, and after its success runs
// the code in injected/, which asks the library's public functions for the sizes. Library finds those functions, and
// the constants of the library's ABI.
//
// Only handles that the library has just accepted are asked about. The injected code uses no C library and no vector
// registers, since it runs inside a probe.
namespace pleat::mpi {

/// An implementation of MPI's C interface in one process: a shared library, or part of a program.
struct Library {
    /// Nothing if the module is none. The program may hold the copies in use of the library's variables.
    static std::optional<Library> in(const LoadedModule& loaded, const LoadedModule* program);

    /// The code that probes call, with the facts that it needs.
    std::string injected_code(Address request_table) const;

    LibraryFacts facts;
    /// Those that need a probe.
    std::map<const Function*, Signature> functions;
};

/// Whether the module is one of Open MPI's components, and sends through the public functions.
bool is_sending_plugin(const Module& module);

} // namespace pleat::mpi
