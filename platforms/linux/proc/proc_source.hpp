#pragma once

#include "platforms/linux/proc/proc_file.hpp"
#include "platforms/linux/tracing/tracer.hpp"

#include <set>
#include <unordered_map>

namespace pleat {

/// The kernel's own accounts of each process and thread: processor time, faults, switches, I/O and memory.
///
/// Switches are counted only by thread, and a process's I/O takes in that of the children it has waited for, so
/// both are summed from the threads. A thread's counts change only while it runs: its files are read only until the
/// threads read so far explain the process's clock, starting with those that ran last time.
class ProcSource final : public Source, public ProcessObserver {
public:
    ProcSource(Tracer& tracer, Sink& sink);

    void enable(const Request& request) override;
    void disable(const Request& request) override;
    void collect() override;

    void process_started(Process& process, Process* parent) override;
    void thread_started(Thread& thread) override;
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;

private:
    struct ThreadAccount {
        TaskId task;
        ProcFile schedstat_file;
        ProcFile io_file;
        ProcFile stat_file;
        SchedulerCounts scheduler{};
        IoCounts io{};
        std::int64_t faults = 0;
        bool ran = true; ///< between its last two reads
    };

    struct ProcessAccount {
        TaskId task;
        ProcFile stat_file;
        bool forked; ///< so its counts began with the measuring
        clockid_t clock = 0;
        Nanos cpu_time = 0;
        std::int64_t faults = 0;
        /// The part of cpu_time for which the threads have been read. It can be a little ahead.
        Nanos explained = 0;
        std::unordered_map<int, ThreadAccount> threads{};
    };

    void read_process(ProcessAccount& process);
    void read_thread(ProcessAccount& process, ThreadAccount& thread, bool even_if_idle);
    void skip_earlier_faults(ThreadAccount& thread);
    /// Credits a thread with a part of what its process is credited with as a whole.
    void share(MetricId metric, const ProcessAccount& process, const ThreadAccount& thread, std::int64_t amount);
    /// Opens the thread's series even if it never runs.
    void open_series(const ThreadAccount& thread, MetricId metric);

    Sink& sink_;
    std::unordered_map<int, ProcessAccount> processes_;
    std::set<RequestId> thread_fault_requests_;
    std::set<MetricId> metrics_{metric::cpu, metric::page_faults}; ///< the rates that this kernel accounts for
    ProcFile::Buffer buffer_{};
};

} // namespace pleat
