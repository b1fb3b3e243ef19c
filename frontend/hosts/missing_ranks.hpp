#pragma once

#include "frontend/hosts/hosts.hpp"

namespace pleat {

/// Finds the ranks of a job that go unmeasured. Those cannot say so themselves, but the others know the job's size.
/// While any is missing, the sums over hosts are partial.
class MissingRanks {
public:
    MissingRanks(EventLoop& loop, Hosts& hosts);

    /// A program has been started. If it starts a parallel job, a run without any rank has missed them all.
    void note_program(std::string_view name);
    /// For the end of a run: the ranks that are missing now stay so. A launcher that failed has said why it has none.
    void conclude(bool programs_succeeded);

private:
    void note_rank(int rank, int job_size);
    void restart_timer();
    bool lacks_whole_job() const;
    bool is_complete() const;
    /// Names the missing ranks, in sentences that end with this word.
    void report(std::string_view measured) const;

    Hosts& hosts_;
    Timer timer_;
    bool has_launcher_ = false;
    std::map<int, std::set<int>> ranks_by_job_size_;
};

} // namespace pleat
