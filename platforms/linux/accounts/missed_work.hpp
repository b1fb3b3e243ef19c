#pragma once

#include "platforms/linux/proc/proc_file.hpp"
#include "platforms/linux/tracing/process.hpp"

namespace pleat {

/// The work of threads and children that came and went while their creator was not traced.
///
/// The kernel adds a child's counts to its parent's when that waits for it, and keeps those of ended threads in the
/// process's. Whatever is in those sums, and has not been reported for some task, was missed.
class MissedWork {
public:
    struct Totals {
        Nanos children_time = 0;
        std::int64_t children_faults = 0;
        IoCounts io{}; ///< of the process and the children together
    };

    MissedWork(Sink& sink, const Process& process) : sink_(sink), process_(process), io_file_(process.pid, "io") {}

    /// For a process whose counters did not start with the measuring.
    void start_from_now();
    /// From now on, something may be missed.
    void become_possible();
    /// Whether its children's work would show in those sums, to judge by its children so far.
    bool can_be_found();
    /// A descendant has outlived its parent, and will be in nobody's sums.
    void note_orphan() { loses_children_ = true; }
    bool is_possible() const { return possible_; }

    /// These tell of what has been reported already.
    void add_io(IoCounts fresh);
    void add_child(Nanos time, std::int64_t faults, const MissedWork& of_child);
    void add_child_time(Nanos time) { known_.children_time += time; }

    std::optional<Totals> read_totals();
    bool has_unknown_io(const Totals& totals) const {
        return totals.io.operations > known_.io.operations || totals.io.bytes > known_.io.bytes;
    }
    void report(const Totals& totals);
    /// Processor time of the process's that none of its known threads has used.
    void report_thread_time(Nanos time);
    void finish();

private:
    void report_unsampled(TaskId task, Nanos time);

    Sink& sink_;
    const Process& process_;
    ProcFile io_file_;
    Totals known_;
    int ended_children_ = 0;
    std::int64_t faults_of_ended_children_ = 0;
    bool loses_children_ = false;
    bool possible_ = false;
    TaskId children_ = whole_host; ///< one entry for all missed children, once there are any
    bool told_ = false;
};

} // namespace pleat
