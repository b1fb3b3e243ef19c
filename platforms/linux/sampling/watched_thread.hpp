#pragma once

#include "platforms/linux/proc/proc_file.hpp"
#include "platforms/linux/sampling/clock_samples.hpp"
#include "platforms/linux/sampling/parking.hpp"
#include "platforms/linux/sampling/sampling_tools.hpp"
#include "platforms/linux/sampling/time_shares.hpp"

namespace pleat {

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
    Parking& parking() { return parking_; }

    enum class Finding : std::uint8_t { unchanged, seen };
    /// Sees what the thread is doing, without stopping it.
    Finding look(Nanos time);
    /// Takes a sample where its timer has expired so many times, and does as little as it can while the thread waits.
    void sample_stopped(const Registers& registers, int expirations);
    /// Takes the samples that the kernel has made.
    void drain();

    bool was_seen_since_report() const { return looked_at_ > reported_at_ || clock_samples_.active(); }
    /// Hands the time up to now to the sink. The stack in which it is blocked may be put off for up to `patience`.
    void report(Nanos time, Nanos patience);
    /// Likewise for the last time. Processor time that is left over goes to `likely` if it was too short for a sample.
    /// Otherwise its first sample takes the place of `likely`.
    void finish(Nanos time, ReusedSample& likely);

private:
    /// A sample by its timer, until the frames are named.
    struct StopSample {
        Nanos weight = 0;
        RawFrames frames;
    };

    /// One of the latest samples of a lightly loaded thread.
    struct RecentSample {
        Stack stack;
        Nanos weight = 0;
        double credited = 0;
    };

    SchedulerCounts read_counts() { return parse_schedstat(schedstat_file_.read()).value_or(counts_); }
    void count_time(Nanos time, const SchedulerCounts& counts);
    void stay_blocked(Nanos time, const SchedulerCounts& counts);
    void rest_until(Nanos time);
    void credit_rested_time();
    void look_at_blocked(Nanos time, Nanos weight);
    /// Decides between the kernel's samples and its timer, for as long as it runs.
    void choose_sampling(bool needs_stops);
    void start_clock_samples();
    void review_timer_period();
    bool can_have_timer() const;
    /// Whether its turns keep clear of the kernel's ticks. On a crowded host, short turns tend to begin just after one.
    bool timer_misses() const;
    /// Also tells whether the copy was long enough.
    std::pair<RawFrames, bool> unwind(KnownRegisters registers, std::span<const std::uint64_t> copy = {});
    void name_stop_sample();
    void take(const Stack& stack, Nanos weight);

    void note_load(Nanos used, Nanos turns, Nanos elapsed);
    /// A tick has too few of a lightly loaded thread's samples. If each had all of its tick's time, their weights
    /// would differ widely, and the error with them. So the latest few share it.
    void share_among_recent();
    void settle_shares(Nanos time);
    bool is_beyond_samples() const;
    bool may_guess(Nanos time) const;
    /// Whether its next sample will say more than its last: it has woken since, or is young and has none.
    bool awaits_sample(Nanos time) const;
    /// Gives out the processor time that no sample has claimed, so that it does not turn up in a later bucket.
    void settle_unsampled(Nanos time, ReusedSample& guess);
    /// The same, if its pool has a sample to give it to.
    void settle_by_pool();
    void settle_by(ReusedSample& guess);
    void credit(Stack stack, SampledTime time);
    void send_held_stack();

    Thread& thread_;
    SamplingTools& tools_;
    ProcFile schedstat_file_;
    ProcFile stat_file_;
    ProcFile syscall_file_;
    ProcessRuntimes& runtimes_;
    ClockSamples clock_samples_;
    StopSample stop_;
    Parking parking_;

    SchedulerCounts counts_; ///< as of counted_at_
    Nanos counted_at_ = 0;
    SchedulerCounts counts_at_look_;
    Nanos looked_at_ = 0;
    Nanos next_look_ = 0;        ///< at the earliest
    std::size_t depth_ = 0;      ///< in frames, as last unwound
    bool stack_is_deep_ = false; ///< too deep for the kernel's copy, likewise
    int short_copies_ = 0;       ///< in a row that lacked a part, as on a signal stack
    Nanos uncovered_time_ = 0;   ///< of the processor, since it last had a way to be sampled there
    int needless_stops_ = 0;     ///< in a row, while the kernel samples it
    Pace pace_ = Pace::running;
    int running_looks_ = 0;      ///< in a row
    int active_looks_ = 0;       ///< that have found it to have run, since its last rest
    Nanos switching_excess_ = 0; ///< by how much its latest turns have been too short for the kernel's samples

    TimeShares processor_time_; ///< without a reserve, which would move time to later buckets
    TimeShares blocked_time_;
    TimeShares queued_time_;
    std::optional<Stack> blocked_in_; ///< as of the last look
    Nanos blocked_at_ = 0;            ///< when it was first seen there
    Nanos rested_time_ = 0;           ///< spent there since the last report, and not yet counted
    std::optional<Stack> first_sample_;
    ReusedSample last_sample_;
    int light_looks_ = 0;   ///< up for each look that finds short bursts and little load, and down for any other
    bool is_light_ = false; ///< since that count reached its top, and until it is 0 again
    std::vector<RecentSample> recent_;
    std::shared_ptr<ThreadPool> pool_; ///< of the stack in which it last blocked
    int looks_after_runs_ = 0;         ///< up to looks_worth_timer
    bool sampled_in_tick_ = false;
    Nanos settled_at_ = 0; ///< when all of its processor time had last been given out
    Nanos reported_at_ = 0;
    Nanos sampled_at_ = 0; ///< or its start
    SchedulerCounts since_sample_;
    Nanos timer_distrusted_until_ = 0;
    bool sampled_since_rest_ = false;
    bool told_unsampled_ = false;
    bool may_have_waited_before_ = true; ///< before the watching began

    Stack held_stack_; ///< blocked time that has yet to be sent
    SampledTime held_time_;
};

} // namespace pleat
