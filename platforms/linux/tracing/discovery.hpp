#pragma once

#include "platforms/linux/proc/process_clock.hpp"
#include "platforms/linux/tracing/tracer.hpp"

namespace pleat {

/// Keeps up with the libraries that processes load, which takes no stop.
class Discovery final : public Source, public ProcessObserver {
public:
    explicit Discovery(Tracer& tracer);

    void collect() override;
    void process_started(Process& process, Process* parent) override;
    void process_ending(Process& process, Ending ending) override;

private:
    struct Schedule {
        Nanos started;
        Nanos next;
        ProcessClock clock; ///< a process that has not run since the last look has loaded nothing
    };

    Tracer& tracer_;
    std::map<Process*, Schedule> schedules_;
};

} // namespace pleat
