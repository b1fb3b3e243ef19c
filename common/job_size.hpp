#pragma once

#include <string_view>

// What the frontend must know of launchers to notice that ranks are missing: those have no daemon to tell it.
namespace pleat {

/// Where launchers tell a rank how many ranks its job has. The first that is set counts, since mpirun may itself run
/// under srun.
constexpr const char* job_size_variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};

/// Whether the user starts a parallel job with a program of this name.
inline bool starts_parallel_job(std::string_view program) {
    return program.starts_with("mpirun") || program.starts_with("mpiexec") || program == "srun";
}

} // namespace pleat
