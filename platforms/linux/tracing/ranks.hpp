#pragma once

// A process's place in a parallel job, as its launcher wrote it into its environment.
namespace pleat {

/// Its MPI or Slurm rank, or -1.
int process_rank(int pid);
/// The number of ranks in its job, or -1.
int process_job_size(int pid);

} // namespace pleat
