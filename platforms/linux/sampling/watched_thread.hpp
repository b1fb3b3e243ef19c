#pragma once

#include "platforms/linux/proc/proc_file.hpp"
#include "platforms/linux/sampling/ledger.hpp"
#include "platforms/linux/sampling/perf_event.hpp"
#include "platforms/linux/sampling/python_frames.hpp"

namespace pleat {

/// What all watched threads work with.
struct SamplingTools {
    Sink& sink;
    Unwinder unwinder;
    Profile profile;
    Nanos round_start = 0;
};

/// The samples of one thread, and the kernel's account of its time to which they are scaled.
class WatchedThread {
public:
    WatchedThread(Thread& thread, SamplingTools& tools);

    enum class Pace : std::uint8_t {
        running,
        waking,  ///< blocked now, but it ran lately
        resting, ///< blocked in one place for a while
    };

    Thread& thread() const { return thread_; }
    Pace pace() const { return pace_; }

    enum class Finding : std::uint8_t { unchanged, seen, needs_stop };
    /// Sees what the thread is doing, without stopping it.
    Finding look(Nanos time);
    /// Takes the sample that look() asked for, and does as little as it can while the thread waits.
    void sample_stopped(const Registers& registers);
    /// Takes the samples that the kernel has made.
    void drain();

    /// Hands the time up to now to the sink. A resting thread's stack may be put off for up to `patience`.
    void report(Nanos time, Nanos patience);
    /// Likewise for the last time. Processor time that is left over goes to `likely` if it was too short for a sample.
    void finish(Nanos time, const Stack& likely);
    /// The first sample on a processor, if any.
    const std::optional<Stack>& first_sample() const { return first_sample_; }

private:
    void read_counts(Nanos time);
    void look_at_blocked(Nanos weight);
    void review_perf_event(Nanos time, bool needs_stops);
    void name_stopped_sample();
    void take(const Stack& stack, Nanos weight);
    void credit(const Stack& stack, Nanos time);
    void send_stack(const Stack& stack, Nanos time);
    void send_held_stack();

    Thread& thread_;
    SamplingTools& tools_;
    ProcFile schedstat_file_;
    ProcFile stat_file_;
    ProcFile syscall_file_;
    PythonFrames python_;

    SchedulerCounts counts_;
    Nanos counted_at_;
    Nanos looked_at_;
    SchedulerCounts counts_at_look_;
    Pace pace_ = Pace::running;
    int running_looks_ = 0; ///< in a row
    Nanos blocked_at_ = 0;  ///< when it was first seen where it is blocked

    Ledger processor_time_;
    Ledger blocked_time_;
    Ledger queued_time_;
    std::optional<Stack> blocked_in_; ///< as of the last look
    std::optional<Stack> first_sample_;
    Stack last_sample_;
    Nanos sampled_at_ = now(); ///< or its start
    Stack held_stack_;
    Nanos held_time_ = 0;

    Nanos stop_weight_ = 0;
    bool shared_our_processor_ = false;
    bool stop_was_running_ = false;
    std::vector<Address> stopped_at_; ///< not named yet

    std::unique_ptr<PerfEvent> perf_event_;
    Nanos perf_shortfall_ = 0; ///< processor time that its samples have failed to cover lately
    Nanos perf_retry_at_ = 0;
    Nanos perf_retry_delay_ = second;
};

} // namespace pleat
