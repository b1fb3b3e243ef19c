#pragma once

#include "frontend/hosts/hosts.hpp"

namespace pleat {

/// Finds the ranks of a job that went unmeasured. Those cannot say so themselves, but the others know the job's size.
class RollCall {
public:
    explicit RollCall(Hosts& hosts);

    /// For the end of a run: names the missing ranks, and marks the sums over hosts. `job_expected` means that a run
    /// without any rank has missed them all.
    void conclude(bool job_expected);

private:
    void report(const std::string& missing);

    Hosts& hosts_;
    std::map<int, std::set<int>> ranks_by_job_size_;
};

/// Whether this is mpirun, mpiexec or srun.
bool starts_ranks(std::string_view program);

} // namespace pleat
