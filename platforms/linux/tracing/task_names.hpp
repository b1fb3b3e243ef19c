#pragma once

#include "platforms/linux/tracing/tracer.hpp"

#include <set>

namespace pleat {

/// Keeps up with the names that threads and processes take, of which the kernel tells nobody.
///
/// Most threads are named as they start, so a name is read in the thread's first tick, and again at its end. In
/// between all threads are read in turn, once a second unless there are hundreds.
class TaskNames final : public Source, public ProcessObserver {
public:
    TaskNames(Tracer& tracer, Sink& sink);

    void collect() override;
    void thread_started(Thread& thread) override;
    void thread_ending(Thread& thread, Ending ending) override;

private:
    struct Named {
        const Thread* thread = nullptr;
        std::string name; ///< as the kernel has it; empty until it is read
    };

    void read(Named& named);

    Sink& sink_;
    std::map<int, Named> threads_;
    std::set<int> new_threads_;
    int last_read_ = 0;
    double reads_due_ = 0;
    Nanos collected_ = now();
};

} // namespace pleat
