#pragma once

#include "platforms/linux/proc/proc_file.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/tracer.hpp"

#include <set>
#include <unordered_map>

namespace pleat {

/// tracer.cpp attaches and detaches, tracer_tasks.cpp keeps the list of processes and threads, tracer_holds.cpp stops
/// them, tracer_stops.cpp acts when one has stopped, tracer_children.cpp reaps children, and tracer_polling.cpp follows
/// those that are not traced.
struct Tracer::State {
    using Ending = ProcessObserver::Ending;

    /// What is known of a process with a thread that is not traced.
    struct Polling {
        Nanos since = 0;
        TaskStatus::Layout layout; ///< changes with exec
        int exit_status = 0;       ///< as its parent has been told
        std::set<int> threads;     ///< those that may have created tasks while they were not traced
        std::set<int> candidates;  ///< threads and children that have been seen once
        std::set<int> passed_over; ///< children that are not to be measured
    };

    /// A process id, through all its execs.
    struct Traced {
        std::unique_ptr<Process> process;
        bool measured = true; ///< false while an adopted process has yet to call exec, and once it is leaving
        bool leaving = false;
        Nanos leaves_at = 0; ///< from then on, each thread is detached at its next trap
        bool all_seized = true;
        std::string name;
        int rank = -1;
        std::weak_ptr<void> hold;
        Hold pause;
        Nanos unstoppable_since = 0; ///< if not 0, `hold` has no effect
        bool told_unstoppable = false;
        /// A leaky bucket: each stop moves this time forwards. If it gets far ahead of now(), the process stops too
        /// often.
        Nanos stop_debt_until = 0;
        Nanos needed_until = 0; ///< its tracing is not to pause before then

        bool is_due_to_leave() const { return leaving && now() >= leaves_at; }
    };

    struct Tracee {
        Traced* traced = nullptr;
        Thread* thread = nullptr;
        bool in_trap = false; ///< in a trap, and left there
        bool in_group_stop = false;
        bool too_costly = false; ///< it is not to be traced after its next trap
        ResumeMode resume_mode = ResumeMode::run;
        std::weak_ptr<void> hold;
        bool awaits_trap = false;             ///< one has been asked for, in case a signal has interrupted its call
        int children = 0;                     ///< that it has made, and that have yet to be reaped
        std::int64_t switches_at_resume = -1; ///< kept only while it has children
        /// Until then it is stopped only if it blocks.
        Nanos no_interrupt_until = 0;
        /// When the system call that it is leaving began to wait. Set only if that call may need a repair in the next
        /// trap.
        std::optional<Nanos> wait_began;
        /// Its own blocked signals, while those that it ignores are blocked too for the length of a call.
        std::optional<SignalSet> own_mask;
        std::vector<std::function<void(Thread&, const Registers&)>> on_stop;
        std::vector<std::function<void(Thread&)>> on_trap;

        bool held() const {
            return !hold.expired() || traced->pause || (!traced->hold.expired() && traced->unstoppable_since == 0);
        }
        bool wants_trap() const {
            return held() || !on_trap.empty() || wait_began || awaits_trap || too_costly || traced->is_due_to_leave();
        }
        void resume(int signal);
        void restore_mask();
    };

    State(Tracer& tracer, EventLoop& loop, Sink& sink, ModuleCache& modules);

    void handle_sigchld(int tid);
    void handle_all_stops();
    void look_soon();
    void handle(const Stop& stop);
    void handle_clone(Tracee& parent);
    void handle_exec(int pid);
    void handle_unknown_task(const Stop& stop);
    int handle_signal(Tracee& tracee, Registers& registers, const Stop& stop);
    void handle_system_call(Tracee& tracee, Registers& registers, bool was_interrupted);
    void announce_creation(Tracee& tracee);
    void resume_after(Tracee& tracee, const Stop& stop, int signal);
    void leave_trap(Tracee& tracee);

    void note_creator(int pid, Tracee& creator);
    void find_creator(int pid);
    void forget_creator(int pid);
    /// The traced thread that has forked the process, if it has siblings that could take the SIGCHLD.
    Tracee* creator_at_risk(int pid);
    /// Whether such a thread has yet to be detached, which must come before its child is.
    bool has_traced_creator(const Tracee& tracee);
    void await_creator(int pid);
    void reap(const Stop& stop);

    void request_stop(Tracee& tracee);
    void defer_stop(const Tracee& tracee);
    void retry_stops();
    bool request_all_stop(Traced& traced);
    Hold make_process_hold(int pid);
    void release(int tid);
    void serve_until(Nanos deadline, const std::function<bool()>& done);

    Traced& add_process(int pid);
    /// Returns false, with errno set, if it cannot be traced.
    bool attach_process(int pid, bool found_late);
    void start_process(Traced& traced, Process* parent, TaskId task = 0);
    Tracee& add_thread(Traced& traced, int tid, bool found_late = false);
    void end_thread(int tid, Ending ending);
    void end_process(Traced& traced, Ending ending);
    /// `status` is as from waitpid.
    void remove_thread(int tid, int status);
    /// Ends the threads and the Process, and makes a new one. Returns its task, if that stays the same.
    TaskId replace_program(Traced& traced);
    void detach_now(Tracee& tracee);
    void seize_threads(Traced& traced);
    void start_leaving(Traced& traced, Nanos delay);
    void time_unannounced();
    void abandon_unannounced();
    std::vector<int> chosen(int pid) const;

    bool is_stopping_often(const Traced& traced) const;
    void count_stops(Tracee& tracee, int stops);
    bool may_pause_tracing(const Traced& traced) const;
    void pause_tracing(Tracee& tracee);
    void note_end_of_child(const Thread& signalled);
    void follow_unseen_exec(Traced& traced);
    void poll();
    void poll(int pid);
    void find_new_tasks(Traced& traced, Polling& polling, bool at_once);

    Tracer& tracer;
    Sink& sink;
    ModuleCache& modules;
    std::vector<ProcessObserver*> observers;
    std::map<int, Traced> processes;
    std::unordered_map<int, Tracee> tracees;
    /// New threads and processes that stopped before their parents told of them.
    std::map<int, Stop> unannounced;
    /// Those that were there when unannounced_timer was set.
    std::set<int> old_unannounced;
    /// The thread that made each forked process that has yet to be reaped.
    std::map<int, int> creators;
    /// The threads whose stops have been put off.
    std::set<int> deferred;
    std::map<int, Polling> polled;
    /// The thread whose stop is being handled.
    int current_tid = 0;
    std::size_t deaths_by_signal = 0;
    /// The thread that last made another, and so is likely to make the next.
    int last_creator = 0;
    Nanos last_search = 0;
    Nanos last_sweep = 0;
    Descriptor sigchld;
    ReadWatch sigchld_watch;
    Timer look_timer;
    Timer unannounced_timer;
    Timer retry_timer;
    Timer poll_timer;
};

std::vector<int> ids_of(const Process& process);
std::vector<int> children_of(int pid, const std::set<int>& threads);

} // namespace pleat
