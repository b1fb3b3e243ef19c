#pragma once

#include "common/model/code_kind.hpp"

namespace pleat {

/// Whether the program's job is to start the processes of a parallel run, and to wait for them.
inline bool is_launcher(std::string_view program) {
    for (const std::string_view name : {"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "hydra_", "srun"})
        if (program.starts_with(name)) return true;
    return program == "pleat" || program == "pleatd" || program == "ssh";
}

/// Whether a program of this name polls mostly for news of the processes that it has started.
inline bool waits_for_children(std::string_view program) {
    return is_launcher(program) || program == "make" || program == "ninja";
}

inline ProgramRole role_of_program(std::string_view program) {
    if (is_launcher(program)) return ProgramRole::launcher;
    return waits_for_children(program) ? ProgramRole::build_tool : ProgramRole::ordinary;
}

} // namespace pleat
