#pragma once

namespace pleat {

/// Where launchers tell a rank how many ranks its job has. The first that is set counts, since mpirun may itself run
/// under srun.
constexpr const char* job_size_variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};

} // namespace pleat
