#pragma once

#include "common/event_loop.hpp"
#include "platforms/linux/tracing/process.hpp"

namespace pleat {

/// Follows processes through threads, forks and execs with ptrace, without their noticing, and tells the sink of
/// their tasks. It alone calls ptrace and waits for traced processes.
class Tracer {
public:
    Tracer(EventLoop& loop, Sink& sink, ModuleCache& modules);
    ~Tracer();

    void observe(ProcessObserver& observer);

    /// Fails with the cause and the remedy.
    void attach(int pid);
    void adopt(int pid);
    /// As in Machine.
    void pause(int pid);
    void resume(int pid);
    void detach(int pid);

    std::vector<Process*> processes() const;
    /// Reads the process's maps again, as when an address is in no known module.
    void refresh_modules(Process& process);

    /// Stops a thread for a moment and calls back, from the event loop, while it is stopped. Nothing is called if
    /// the thread ends first. A system call that the stop cuts short is taken up again.
    void interrupt(Thread& thread, std::function<void(Thread&, const Registers&)> stopped);

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace pleat
