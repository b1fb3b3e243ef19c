#pragma once

#include "platforms/linux/tracing/interrupted_call.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/tracer.hpp"

#include <set>
#include <unordered_map>

namespace pleat {

/// tracer.cpp has what is asked of the tracer, tracer_stops.cpp what it does when a thread stops.
struct Tracer::State {
    using Ending = ProcessObserver::Ending;

    /// A process id, through all its execs.
    struct Traced {
        std::unique_ptr<Process> process;
        bool measured = true; ///< false while an adopted process has yet to call exec
        bool all_seized = true;
        std::string name;
        int rank = -1;
        Address transfer_code = 0; ///< where finish_transfer has put its code
        std::weak_ptr<void> hold;
        Hold pause;
    };

    struct Tracee {
        Traced* traced = nullptr;
        Thread* thread = nullptr;
        bool standing = false; ///< in a trap, and left there
        bool in_job_stop = false;
        Gait gait = Gait::run;
        std::weak_ptr<void> hold;
        InterruptedWait wait;
        std::vector<std::function<void(Thread&, const Registers&)>> on_stop;

        bool held() const { return !hold.expired() || !traced->hold.expired(); }
        void resume(int signal) const;
    };

    State(EventLoop& loop, Sink& sink, ModuleCache& modules);

    void handle_news(int tid);
    void handle_all_stops();
    void look_soon();
    void handle(const Stop& stop);
    void handle_offspring(Tracee& parent);
    void handle_exec(int pid);
    void handle_stranger(const Stop& stop);
    void shield_parent(int child);
    void repair_call(Tracee& tracee, Registers& registers, const Stop& stop);
    void go_on(Tracee& tracee, const Stop& stop, int signal);
    void leave_trap(Tracee& tracee);
    void release(int tid);

    Traced& add_process(int pid);
    void start_process(Traced& traced, Process* parent, TaskId task = 0);
    Tracee& add_thread(Traced& traced, int tid);
    void end_thread(int tid, Ending ending);
    void end_process(Traced& traced, Ending ending);
    void remove_thread(int tid);
    void seize_threads(Traced& traced);
    void let_go(Traced& traced);
    void time_newborns();
    void abandon_newborns();
    std::vector<int> chosen(int pid) const;

    Sink& sink;
    ModuleCache& modules;
    std::vector<ProcessObserver*> observers;
    std::function<void(int, int)> reaped;
    std::map<int, Traced> processes;
    std::unordered_map<int, Tracee> tracees;
    /// New threads and processes that stopped before their parents told of them.
    std::map<int, Stop> newborns;
    /// Those that were there when newborn_timer was set.
    std::set<int> old_newborns;
    /// The parent of each forked process that has yet to be reaped.
    std::map<int, int> parents;
    /// Threads that were stuck in the kernel when their process was let go.
    std::set<int> leaving;
    /// The thread that last made another, and so is likely to make the next.
    int last_maker = 0;
    Nanos last_search = 0;
    Nanos last_sweep = 0;
    Descriptor news;
    ReadWatch news_watch;
    Timer look_timer;
    Timer newborn_timer;
};

} // namespace pleat
