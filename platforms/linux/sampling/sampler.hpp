#pragma once

#include "platforms/linux/sampling/place_reader.hpp"
#include "platforms/linux/tracing/tracer.hpp"

// The kernel knows how long each thread has run and waited, but not in which procedures.
//
// Stack samples share that time out. A WatchedThread takes one thread's samples: from /proc while it is blocked, and by
// a CPU timer (cpu_timers) or a perf event (clock_samples) while it runs. Profile names the frames.
//
// A blocked thread is never stopped for a sample, and a running one only on its way back to user mode, so no system
// call is interrupted. Samples never account for more time than the kernel has counted.
namespace pleat {

/// Samples the stacks of all threads, for `cpu` by procedure, `cpu_inclusive`, `sync_wait` and `io_wait`.
///
/// About every 10 ms it looks at a bounded number of threads, so its cost does not grow with theirs. A blocked one
/// is read from /proc. A running one is stopped for a moment by its CPU timer, or sampled by a perf event.
class Sampler final : public Source, public ProcessObserver {
public:
    Sampler(EventLoop& loop, Tracer& tracer, Sink& sink);
    ~Sampler() override;

    void enable(const Request& request) override;
    void disable(const Request& request) override;
    void collect() override;

    /// As in Machine.
    std::optional<ProcedureFacts> describe(ProcedureId procedure, ProcedureId callee) const;
    /// As PlaceReader::origins.
    std::vector<SourceOrigin> source_origins(const std::string& file) const;

    void process_started(Process& process, Process* parent) override;
    void thread_started(Thread& thread) override;
    void timer_expired(Thread& thread, const Registers& registers, const siginfo_t& signal) override;
    bool needs_tracing(const Process& process) const override;
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace pleat
