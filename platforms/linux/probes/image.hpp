#pragma once

#include "platforms/linux/probes/meter.hpp"
#include "platforms/linux/probes/plan.hpp"
#include "platforms/linux/sampling/unwinder.hpp"

namespace pleat {

/// What all images use.
struct ProbeServices {
    EventLoop& loop;
    Tracer& tracer;
    Sink& sink;
    std::function<void()> ring; ///< when a thread waits for the daemon
    Selection selection{sink};
    CostLimiter limiter{sink};
    Meter meter{sink, limiter};
    Unwinder unwinder{tracer};
    std::map<RequestId, Request> requests;
    std::size_t thread_requests = 0; ///< how many of them are for single threads
};

/// The probes of one address space, which a process shares with its vfork children.
class Image {
public:
    /// `has_run` is false for a process that has only just called exec.
    Image(ProbeServices& services, Process& process, bool has_run);
    /// For the child of a fork.
    Image(const Image& parent, Process& process);
    ~Image();

    void join(Process& process);
    void leave(Process& process);
    /// `maker` is the image that a forked process's thread comes from.
    void add_thread(Thread& thread, Image* maker);
    void remove_thread(Thread& thread, ProcessObserver::Ending ending);
    std::vector<int> pids() const;
    Standstill::Members members() const { return std::bind_front(&Image::pids, this); }

    bool has_unseated_threads() const;
    bool has_waiting_threads() const { return !seats_.waiters().empty(); }
    /// Brings the process's code up to date with the requests and its libraries, and lets waiting threads go on.
    /// Returns false if it could not be stopped, and this must be tried again.
    bool update(Nanos patience);
    void collect();
    /// As in ProbeSource, from the next update on.
    void run_at_calls(const Module& module, const x86::Code& code);
    std::size_t functions_without_code(const Module& module) {
        return refused_ ? module.functions().size() : plan_.functions_without_code(module);
    }
    /// Lets the handler of the signal that the thread is about to take unwind, if that is in a probe.
    void prepare_unwinding(Thread& thread);
    /// Whether the fault is a timer's, in a process that has forbidden itself the time stamp. It is then made good.
    bool absorbs_fault(Thread& thread);
    /// Whether there is more in the plan than in the code.
    bool is_behind() const { return plan_.changed(); }
    /// Whether the loader has yet to map a new program's libraries.
    bool is_loading() const { return loading_ && !refused_; }
    /// Stops all further changes. Returns whether there is anything to take out.
    bool begin_leaving();

private:
    void update_plan();
    Seats::Waiters patient_waiters();
    /// `maps_hold` says that the libraries cannot have changed since the maps were read.
    bool stop_and_install(Nanos patience, bool maps_hold);
    void install(Standstill& standstill);
    void start_running_timers(Standstill& standstill);
    void refuse(const std::string& reason);
    void note_target(Address target);
    void forget_targets();
    void open_series(Process& process);
    void read(Seat& seat);

    ProbeServices& services_;
    std::vector<Process*> members_;
    Plan plan_;
    Patcher patcher_;
    Seats seats_;
    Address routines_ = 0;
    std::map<std::size_t, Address> known_targets_; ///< as in the process's table
    CostLimiter::Thinning thinning_;
    std::map<int, std::uint64_t> opened_versions_; ///< by process
    Nanos judged_ = now();
    bool loading_ = false;
    bool leaving_ = false;
    bool refused_ = false;
    bool has_run_;
};

} // namespace pleat
