#pragma once

#include "platforms/linux/tracing/tracer.hpp"

#include <set>

namespace pleat {

/// LeakSanitizer traces its own process at exit, and ends it with an error if it cannot. This watches the system
/// calls of programs that have it, and lets each go as its check begins.
class LeakChecks final : public ProcessObserver {
public:
    LeakChecks(EventLoop& loop, Tracer& tracer);

    void process_started(Process& process, Process* parent) override;
    void thread_started(Thread& thread) override;
    void process_ending(Process& process, Ending ending) override;
    bool needs_tracing(const Process& process) const override { return sanitized_.contains(process.pid); }
    void at_system_call(Thread& thread, const Registers& registers) override;

private:
    void let_go();

    Tracer& tracer_;
    std::set<int> sanitized_;
    /// By process, the thread that has begun the check.
    std::map<int, Tracer::Hold> checking_;
    Timer timer_;
};

} // namespace pleat
