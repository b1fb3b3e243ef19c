#pragma once

#include "common/event_loop.hpp"
#include "platforms/linux/tracing/process.hpp"

// pleat must hear of a program's threads, forks and execs, and must sometimes stop it. But a ptrace stop interrupts a
// system call as a signal does, and the program must not notice.
//
// Tracer seizes each thread, and passes its events to the ProcessObservers. Before it stops a thread, it reads from
// /proc which call the thread is in (waits, blocking_calls). It continues a call that a stop has cut short
// (interrupted_call, call_chain). RemoteSyscalls makes system calls in a stopped thread.
//
// A thread in a call that cannot be continued is not stopped. A tracee can die during any ptrace call. An observer's
// callback must not wait for a process to stop. A signal's stop is never collected, so the signal is still delivered if
// we die.
namespace pleat {

struct Stop;

/// Follows processes through threads, forks and execs with ptrace, without their noticing, and tells the sink of
/// their tasks. It alone resumes traced threads and waits for children.
///
/// Each such event is a stop, which costs some 40 µs. A thread that has thousands a second is not traced for a while,
/// unless an observer needs it to be, and is followed through /proc meanwhile.
class Tracer {
public:
    /// Keeps threads from running the program's code for as long as a copy lives. Our death lets them go.
    using Hold = std::shared_ptr<void>;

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
    /// Ends this process if any thread is still traced after detach(0). That lets them all go without a stop.
    void release_by_exit();

    std::vector<Process*> processes() const;
    Process* find(int pid) const;
    /// Reads the process's maps again, as when an address is in no known module. Returns whether modules changed.
    bool refresh_modules(Process& process);
    /// Reads them only if no module is known yet.
    void load_modules(Process& process);

    /// Stops a thread for a moment and calls back, from the event loop, while it is stopped. Nothing is called if
    /// the thread ends first. A system call that the stop cuts short is taken up again, and a thread in one that cannot
    /// be is left until that has returned. The same holds for all that follows.
    void interrupt(Thread& thread, std::function<void(Thread&, const Registers&)> stopped);
    /// Likewise, in a trap, where RemoteSyscalls can run. For up to `patience`, it waits for the thread to stop or
    /// block by itself. A detach waits for this work.
    void at_trap(Thread& thread, Nanos patience, std::function<void(Thread&)> work);

    /// Likewise, at once and whatever call it is in: only to avert worse harm.
    void force_trap(Thread& thread, std::function<void(Thread&)> work);

    /// Takes effect when the thread is next resumed. In the mode `step`, each instruction is followed by a SIGTRAP.
    void set_resume_mode(Thread& thread, ResumeMode resume_mode);

    /// These ask for the stop and do not wait for it. Holding a process takes in its later threads.
    Hold hold(Thread& thread);
    Hold hold(Process& process);
    /// Waits for all threads of a held process to stand where their registers can be changed. Observers may be
    /// called meanwhile, so this is not for use in their callbacks. Returns false if the process has ended, or if
    /// a thread is still busy in the kernel after `patience`, as during a vfork. Also, at once, if it is_unstoppable.
    bool await_all_stop(int pid, Nanos patience);
    /// Whether the last try to stop the process was given up, since a thread was in a call that a stop would cut short.
    bool is_unstoppable(int pid) const;

    /// Lets the threads that are not held run for a time, without a turn of the event loop. Observers may be called.
    void let_run(Nanos time);

    /// For RemoteSyscalls, which has moved a held thread on to another trap, and may have consumed the SIGCHLD for
    /// other threads' stops.
    void retrapped(const Stop& stop);
    void look_for_stops();

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace pleat
