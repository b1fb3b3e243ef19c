#pragma once

#include "platforms/linux/accounts/missed_work.hpp"
#include "platforms/linux/proc/process_clock.hpp"
#include "platforms/linux/tracing/tracer.hpp"

#include <set>
#include <unordered_map>

// The kernel already counts processor time, faults, switches, I/O and memory. But reading every thread's files at every
// tick is too slow, a task's files go when it ends, and some counters leave work out or count it twice.
//
// ProcSource reads the threads that have run, and MemorySource the resident sizes. MissedWork accounts for tasks that
// came and went untraced, page_census for shared pages, and uncounted_io for calls that the I/O counters omit.
//
// Nothing here stops a thread. An amount that has been reported is never taken back. A figure that is known to lack
// something is marked.
namespace pleat {

/// The kernel's own accounts of each process and thread: processor time, faults, switches and I/O.
///
/// Switches are counted only by thread, and a process's I/O takes in that of the children it has waited for, so
/// both are summed from the threads. A thread's counts change only while it runs. So those that ran last time are
/// read first, and the others only while the threads read so far do not explain the process's clock.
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
    void process_gone(int pid) override;
    bool needs_tracing(const Process& process) const override {
        return !processes_.at(process.pid).missed.can_be_found();
    }
    void tracing_pauses(Thread& thread) override;
    void polled(Process& process) override;

private:
    struct ThreadAccount {
        const Thread* thread = nullptr;
        TaskId task = 0;
        SchedulerCounts scheduler{};
        IoCounts io{};
        std::int64_t faults = 0;
        struct Files {
            Files(int pid, int tid) : schedstat(pid, tid, "schedstat"), io(pid, tid, "io"), stat(pid, tid, "stat") {}
            ProcFile schedstat, io, stat;
        } files;
    };

    struct Clock : ProcessClock {
        TaskId task = 0;
        int parent = 0;
    };

    /// One turn through all threads, in search of those that have woken.
    struct Search {
        int last_tid = 0;
        std::size_t threads_left = 0;
        Nanos sought = 0;
        /// From before the turn. What they have beyond the threads' own counts at its end was missed.
        std::optional<MissedWork::Totals> totals{};
    };

    struct ProcessAccount {
        Clock clock;
        bool forked = false; ///< so its counts began with the measuring
        std::int64_t faults = 0;
        /// The part of the clock's time for which the threads have been read. It can be a little ahead.
        Nanos explained = 0;
        Nanos last_ran = 0;
        std::map<int, ThreadAccount> threads{};
        std::set<int> active{}; ///< the threads that ran between their last two reads
        Search search{};
        bool has_new_totals = false; ///< it has run since a search last read them
        ProcFile stat_file;
        mutable MissedWork missed;
        bool has_forked = false;
        int creator = 0; ///< the process that has forked it
    };

    /// Returns whether it has run.
    bool read_process(ProcessAccount& account);
    void read_threads(ProcessAccount& account);
    /// Returns false if the process has gone.
    bool read_missed_work(ProcessAccount& account);
    void begin_search(ProcessAccount& account, bool has_run);
    void search_threads(ProcessAccount& account);
    /// Returns the processor time that it has used.
    Nanos read_thread(ProcessAccount& account, ThreadAccount& thread, bool even_if_idle);
    /// Credits a thread with a part of what its process is credited with as a whole.
    void share(MetricId metric, const ProcessAccount& account, const ThreadAccount& thread, std::int64_t amount);

    Sink& sink_;
    std::unordered_map<int, ProcessAccount> processes_;
    std::unordered_map<int, Clock> exiting_;
    std::set<RequestId> thread_fault_requests_;
    std::set<MetricId> metrics_{metric::cpu, metric::page_faults}; ///< the rates that this kernel accounts for
};

} // namespace pleat
