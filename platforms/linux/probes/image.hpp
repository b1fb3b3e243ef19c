#pragma once

#include "platforms/linux/probes/copy_on_write.hpp"
#include "platforms/linux/probes/jump_targets.hpp"
#include "platforms/linux/probes/meter.hpp"
#include "platforms/linux/probes/plan.hpp"
#include "platforms/linux/probes/waits.hpp"
#include "platforms/linux/sampling/unwinder.hpp"

namespace pleat {

/// What all images use.
struct ProbeServices {
    EventLoop& loop;
    Tracer& tracer;
    Sink& sink;
    Bell::Ring ring;
    Selection selection{sink};
    CostLimiter limiter{sink};
    Meter meter{sink, limiter};
    Unwinder unwinder{tracer};
    std::map<RequestId, Request> requests;
    std::size_t process_requests = 0; ///< how many of them are for single processes or threads
    std::size_t thread_requests = 0;
};

/// The probes of one address space, which a process shares with its vfork children.
/// image.cpp changes its code, image_waits.cpp answers its threads, and image_counts.cpp reads what they have counted.
class Image : public std::enable_shared_from_this<Image> {
public:
    /// `has_run` is false for a process that has only just called exec.
    Image(ProbeServices& services, Process& process, bool has_run);
    /// For the child of a fork.
    Image(const Image& parent, Process& process);
    ~Image();

    void join(Process& process);
    void leave(Process& process);
    void add_thread(Thread& thread);
    void remove_thread(Thread& thread, ProcessObserver::Ending ending);
    std::vector<int> pids() const;
    Standstill::Members members() const { return std::bind_front(&Image::pids, this); }

    bool has_held_threads() const { return seats_.has_held_threads(); }
    bool has_waiting_threads() const { return waits_.is_called(); }
    const Bell* bell() const { return seats_.slab() ? seats_.slab()->bell() : nullptr; }
    /// For threads that cannot ring: how long at most to leave them before looking for waiters.
    std::optional<Nanos> longest_poll_interval() const;
    /// The requests have changed.
    void outdate() { outdated_ = true; }
    /// Brings the process's code up to date with the requests and its libraries, and lets waiting threads go on.
    /// Returns false if it could not be stopped, and this must be tried again.
    bool update(Nanos patience);
    void collect();
    /// As in ProbeSource, from the next update on.
    void run_at_calls(const Module& module, const x86::Code& code);
    std::size_t functions_without_code(const Module& module) {
        return refused_ ? module.functions().size() : plan_.edit().functions_without_code(module);
    }
    /// Lets the handler of the signal that the thread is about to take unwind, if that is in a probe.
    void prepare_unwinding(Thread& thread);
    /// Whether the fault is a timer's, in a process that has forbidden itself the time stamp. It is then made good.
    bool absorbs_fault(Thread& thread);
    /// Whether it needs an update, even if no thread waits.
    bool is_behind() const { return !refused_ && !leaving_ && (outdated_ || plan_->changed()); }
    /// Whether the loader has yet to map a new program's libraries.
    bool is_loading() const { return loading_ && !refused_; }
    /// Stops all further changes. Returns whether there is anything to take out.
    bool begin_leaving();
    /// Before the counters' memory is taken out.
    void read_last_counts();

private:
    void update_plan();
    bool update_code(Nanos patience, const Waits::Waiters& waiting);
    /// `maps_hold` says that the libraries cannot have changed since the maps were read.
    bool stop_and_install(Nanos patience, bool maps_hold);
    void install(Standstill& standstill);
    void start_running_timers(Standstill& standstill);
    void refuse(const std::string& reason);
    /// Marks the gauges that are not partial yet.
    void mark_unmarked(Marks marks);

    /// Answers the threads that need no change to the plan, and returns the others.
    Waits::Waiters answer_at_once(Nanos patience);
    /// Returns false if the thread must wait a little longer.
    bool prepare_for_filter(int tid, Nanos patience);
    void follow(const Waits::Waiters& waiting);
    void note_targets(const Waits::Waiters& waiting);
    void choose_way_of_waiting(Standstill& standstill, bool first_time);
    void make_up_for_missed_wait(Seat& seat);

    void open_series(Process& process);
    bool read(Seat& seat, Meter::Occasion occasion);
    void read_dying_siblings(const Thread& thread);
    void stop_abandoned_timers(Seat& seat);

    ProbeServices& services_;
    std::vector<Process*> members_;
    /// A forked child has the same as its parent, and most never change them.
    CopyOnWrite<Plan> plan_;
    CopyOnWrite<Patcher> patcher_;
    Seats seats_{services_.tracer, members_};
    Waits waits_{seats_};
    Address routines_ = 0;
    JumpTargets targets_;
    std::vector<Address> unplanned_targets_; ///< those among them that the plan has yet to hear of
    CostLimiter::Thinning thinning_;
    std::map<int, std::uint64_t> opened_versions_; ///< by process
    Nanos judged_ = now();
    Nanos filter_announced_ = 0;
    bool outdated_ = true;
    bool siblings_read_ = false; ///< since the last collect()
    bool loading_ = false;
    bool leaving_ = false;
    bool refused_ = false;
    bool has_run_;
};

} // namespace pleat
