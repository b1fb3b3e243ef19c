#include "platforms/linux/tracing/ranks.hpp"

#include "common/job_size.hpp"
#include "platforms/linux/tracing/process.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/runtimes/mpi/environment.hpp"
#include "platforms/runtimes/names/launchers.hpp"

namespace pleat {
namespace {

/// The value of the first of these variables that is set, or -1.
int first_number_set(std::string_view environment, std::span<const char* const> variables) {
    for (const char* variable : variables)
        if (const auto value = variable_in(environment, variable)) return number_in(*value);
    return -1;
}

/// Slurm also sets SLURM_PROCID for a batch script and for salloc's shell, and all that they start inherit it. These
/// have no step id, or one of the special ones, which are too large for an `int`.
int slurm_rank(std::string_view environment) {
    const auto number = [&](const char* variable) { return first_number_set(environment, {&variable, 1}); };
    return number("SLURM_STEP_ID") < 0 ? -1 : number("SLURM_PROCID");
}

} // namespace

int process_rank(int pid) {
    const std::string environment = proc_text(pid, "environ");
    int rank = first_number_set(environment, mpi::rank_variables);
    if (rank < 0) rank = slurm_rank(environment);
    // Under Slurm, mpirun starts its own daemons as the tasks of a step.
    return rank < 0 || is_launcher(process_name(pid)) ? -1 : rank;
}

int process_job_size(int pid) { return first_number_set(proc_text(pid, "environ"), job_size_variables); }

} // namespace pleat
