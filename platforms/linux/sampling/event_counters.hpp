#pragma once

#include "platforms/linux/sampling/perf_event.hpp"
#include "platforms/linux/sampling/profile.hpp"
#include "platforms/linux/unwinding/unwinder.hpp"

namespace pleat {

/// `cycles` and `cache_misses` from the processor's counters, and `page_faults` by procedure from the kernel's.
/// Each thread's count is shared among procedures by the addresses sampled with it.
class EventCounters final : public Source, public ProcessObserver {
public:
    EventCounters(Tracer& tracer, Sink& sink);

    void enable(const Request& request) override;
    void disable(const Request& request) override;
    void collect() override;

    void thread_started(Thread& thread) override;
    bool needs_tracing(const Process&) const override { return !counters_.empty(); }
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;

private:
    struct Counter {
        Thread* thread = nullptr;
        std::unique_ptr<PerfEvent> event;
        std::int64_t count = 0;
        std::int64_t unshared = 0; ///< counted since its last sample
        ProcedureId last_sampled = any_procedure;
    };
    using Counters = std::map<TaskId, Counter>;

    void start(MetricId metric, Thread& thread);
    void read(MetricId metric, Counter& counter);

    Tracer& tracer_;
    Sink& sink_;
    Unwinder unwinder_;
    Profile profile_;
    std::map<MetricId, Counters> counters_;
};

} // namespace pleat
