#pragma once

#include "platforms/linux/probes/copy_on_write.hpp"
#include "platforms/linux/probes/jump_targets.hpp"
#include "platforms/linux/probes/plan.hpp"
#include "platforms/linux/probes/rendezvous.hpp"
#include "platforms/linux/probes/slot_reader.hpp"
#include "platforms/linux/unwinding/unwinder.hpp"

namespace pleat {

/// What the images of all address spaces share.
struct ProbeServices {
    EventLoop& loop;
    Tracer& tracer;
    Sink& sink;
    FutexPage::OnWake on_wake;
    Selection selection{{std::bind_front(&ResourceSink::procedure, &sink.resources()),
                         std::bind_front(&ResourceSink::resolved, &sink.resources())}};
    CostLimiter limiter{sink};
    SlotReader reader{sink, limiter};
    Unwinder unwinder{tracer};
    std::map<RequestId, Request> requests;
    std::size_t process_requests = 0; ///< how many of them are for single processes or threads
    std::size_t thread_requests = 0;
};

/// The probes of one address space, which a process shares with its vfork children.
///
/// Only update() changes the plan or the code. It runs in a fiber, one at a time for each image: it plans while the
/// program runs, and then makes the changes in pauses of about a millisecond. Whenever it yields, any other function
/// here may be called, and the last process may leave.
///
/// image.cpp follows the processes, image_update.cpp changes their code, image_waits.cpp answers their threads, and
/// image_counts.cpp reads what they have counted, and marks what they may have missed.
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
    AllStop::Members members() const { return std::bind_front(&Image::pids, this); }

    /// The requests or the modules have changed.
    void outdate();
    /// Keeps the process from running until the next update is complete.
    void hold_until_updated();
    /// From the next update on, a thread stops at the system call by which it makes a child that cannot be traced.
    void watch_untraced_clones();
    /// Does ProbeSource::run_at_calls for this image, from the next update on.
    void run_at_calls(const Module& module, const arch::Code& code);
    std::size_t functions_without_code(const Module& module) const;

    bool has_held_threads() const { return threads_.has_held_threads(); }
    bool has_waiting_threads() const { return !members_.empty() && rendezvous_.has_waiters(); }
    const FutexPage* futex_page() const {
        return threads_.data_memory() ? threads_.data_memory()->futex_page() : nullptr;
    }
    /// If its threads wait by spinning, and so cannot wake us: how often at least to look for them.
    std::optional<Nanos> longest_poll_interval() const;
    /// Serves the held and waiting threads whose needs can be met without an update. It does not yield.
    void serve_threads();

    /// Whether there is work for update().
    bool is_behind() const;
    /// Whether update() is due. If this returns true, the caller must call update().
    bool begin_update();
    /// Brings the process's code up to date with the requests and its libraries, and lets waiting threads go on.
    void update();
    /// Whether the probes are in, or else are marked as missing because the process cannot be stopped for now.
    bool is_settled() const { return is_late_ || (!is_updating_ && !is_behind()); }
    /// Whether the loader has yet to map a new program's libraries.
    bool is_loading() const { return loading_ && !refused_; }

    /// It may yield.
    void collect();
    /// Lets the handler of the signal that the thread is about to take unwind, if that is in a probe.
    void prepare_unwinding(Thread& thread);
    /// Whether a timer has faulted because the process has disabled time stamps. If so, the fault has been dealt with,
    /// and the signal must be withheld.
    bool absorbs_fault(Thread& thread);

    /// Reads the last counts, and stops all further changes. Returns whether there is anything to take out.
    bool begin_leaving();
    bool has_changed_code() const { return threads_.data_memory() != nullptr; }
    bool is_leaving() const { return leaving_; }
    /// Frees the plan once the last process has left. It may yield.
    void release();

private:
    /// A forked child shares these with its parent until either changes them, which most children never do.
    struct Probes {
        Plan plan;
        Patcher patcher;

        bool is_large() const { return plan.points().size() > 500; }
        void clear() {
            plan.clear();
            patcher.clear();
        }
    };

    struct Waiter {
        Address wanted = 0;
        bool is_planned = false; ///< the plan has all that it waits for
        Tracer::Hold hold;
    };

    const Plan& plan() const { return probes_->plan; }
    const Patcher& patcher() const { return probes_->patcher; }
    bool is_active() const { return !members_.empty() && !leaving_; }
    void refuse(const std::string& reason);
    void choose_resume_mode(Thread& thread);
    void choose_resume_modes();

    void replan();
    bool needs_pause() const;
    /// These return false if the process has not stopped.
    bool remove_old_probes();
    bool pause();
    void install(AllStop& all_stop, Probes& probes);
    std::set<arch::Cell> complete(AllStop& all_stop, Plan& plan);
    void start_running_timers(AllStop& all_stop, const std::set<arch::Cell>& timers);
    /// Whether no thread can be running the program.
    bool all_threads_wait() const;
    void wait_to_try_again();
    void finish_update();

    /// Returns whether the thread can go on at once.
    bool serve(ProbedThread& probed, Address wanted);
    /// Returns false if the thread must wait a little longer.
    bool prepare_for_filter(int tid);
    void stop_at_clone(Thread& thread);
    ProbePoints::WordReader word_reader() const;
    void follow_jumps();
    /// Answers the threads that wait for probes which are now in place.
    void answer_planned_waiters();
    /// Answers waiting threads although their probes are not in place.
    void release_waiters(bool only_jumps);
    /// Also enters the targets of their tail calls in the process's table, so that they do not ask again.
    void answer(const Rendezvous::Waiters& waiters, bool probes_are_in);
    void choose_wait_mode(AllStop& all_stop, bool first_time);
    void make_up_for_missed_wait(ProbedThread& probed);

    void open_series(int pid);
    void open_all_series();
    void open_thread_series(ProbedThread& probed);
    bool read(ProbedThread& probed, SlotReader::Occasion occasion);
    void read_dying_siblings(const Thread& thread);
    void stop_abandoned_timers(ProbedThread& probed);
    void mark_partial(const std::set<Accumulator::Key>& accumulators);
    /// Looks for probes that the program has undone, or gets round.
    void inspect();
    void note_losses(const std::vector<Patcher::Loss>& losses);

    ProbeServices& services_;
    std::vector<Process*> members_;
    CopyOnWrite<Probes> probes_;
    ProbedThreads threads_{services_.tracer, members_};
    Rendezvous rendezvous_{threads_};
    std::map<int, Waiter> waiters_; ///< by thread, those that update() has to answer
    Tracer::Hold hold_;
    Address routines_ = 0;
    JumpTargets targets_;

    // Changes that the next update passes on to the plan.
    std::vector<Address> unplanned_targets_;
    std::set<FunctionInstance> lost_;
    std::map<const Module*, arch::Code> at_calls_;
    bool watches_clones_ = false;
    bool lacks_time_stamps_ = false;
    bool outdated_ = true;

    CostLimiter::Thinning thinning_;
    std::map<int, std::uint64_t> opened_versions_; ///< by process
    Marks marks_ = 0;                              ///< of all accumulators
    FunctionInstance inspected_;                   ///< where the next inspection goes on
    Nanos first_inspection_ = 0;
    Nanos next_inspection_ = 0; ///< for collect(), once all patches have had their turn
    Nanos judged_ = now();
    Nanos filter_announced_ = 0;
    Nanos planning_since_ = 0;    ///< 0 unless it is planning
    Nanos unstopped_since_ = 0;   ///< 0 unless the last try to stop the process has failed
    bool has_unfollowed_ = false; ///< targets are in the table as not followed, only because there was no time
    bool is_updating_ = false;
    bool is_late_ = false; ///< the missing probes have been marked
    bool traces_system_calls_ = false;
    bool inherits_slots_ = false; ///< from a killed daemon
    bool siblings_read_ = false;  ///< since the last collect()
    bool loading_ = false;
    bool leaving_ = false;
    bool refused_ = false;
    bool has_run_;
};

} // namespace pleat
