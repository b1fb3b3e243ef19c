#pragma once

#include "common/fiber.hpp"
#include "platforms/linux/tracing/tracer.hpp"

#include <set>

namespace pleat {

/// LeakSanitizer traces its own process at exit, and ends it with an error if it cannot. This lets each program
/// that has it go as its check begins, which is with a clone that has the flag CLONE_UNTRACED.
class LeakChecks final : public ProcessObserver {
public:
    /// Sees to it that a process and its forks stop at such a system call.
    using WatchClones = std::function<void(Process&)>;

    LeakChecks(EventLoop& loop, Tracer& tracer, WatchClones watch_clones);

    void process_started(Process& process, Process* parent) override;
    void process_ending(Process& process, Ending ending) override;
    bool needs_tracing(const Process& process) const override { return sanitized_.contains(process.pid); }
    void at_system_call(Thread& thread, const Registers& registers) override;

private:
    void detach_now();

    Tracer& tracer_;
    WatchClones watch_clones_;
    std::set<int> sanitized_;
    /// By process, the thread that has begun the check.
    std::map<int, Tracer::Hold> checking_;
    Timer timer_;
    FiberGroup fibers_;
};

} // namespace pleat
