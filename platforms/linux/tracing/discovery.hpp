#pragma once

#include "platforms/linux/tracing/tracer.hpp"

namespace pleat {

/// Keeps up with what changes without a stop: the names that threads give themselves, and the libraries loaded.
class Discovery final : public Source, public ProcessObserver {
public:
    Discovery(Tracer& tracer, Sink& sink);

    void collect() override;
    void process_started(Process& process, Process* parent) override;
    void thread_started(Thread& thread) override;
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;

private:
    struct Schedule {
        Nanos started;
        Nanos next;
        Nanos cpu_time = 0; ///< at the last look; a process that has not run since has loaded nothing
    };

    Tracer& tracer_;
    Sink& sink_;
    std::map<Process*, Schedule> schedules_;
    std::map<int, TaskId> unannounced_threads_;
};

} // namespace pleat
