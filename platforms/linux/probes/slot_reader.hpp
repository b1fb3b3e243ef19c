#pragma once

#include "platforms/linux/probes/cost_limiter.hpp"

#include <deque>

namespace pleat {

/// Turns what slots hold into amounts. The sink takes longer over them than a read does, so they wait for flush().
class SlotReader {
public:
    SlotReader(Sink& sink, const CostLimiter& limiter);

    enum class Occasion : std::uint8_t {
        routine,
        last_chance, ///< the slot may go before the thread stops again, so a copy is kept
        exit,
        other_ending,
    };

    /// Reports what is new in the slot. Returns false if that cannot be read.
    bool read(const Accumulators& accumulators, const ProbedThreads& probed_threads, ProbedThread& probed,
              Occasion occasion);
    /// Treats the counts that a new process's slot has inherited as already reported.
    void skip_inherited(const Accumulators& accumulators, ProbedThread& probed, const SlotCopy& slot);
    /// Opens the task's series for an accumulator, and passes marks on to it.
    void open(Accumulator::Key key, TaskId task, Marks marks) { add({key.metric, {task, key.procedure}, 0, marks}); }
    /// It may yield.
    void flush();
    /// Starts a timer for a call that began before the timer was put in, if it is not running.
    static void start_timer(const Slot& slot, arch::Cell timer, Address return_address_at, Address return_address);
    /// Stops the timers whose frames a read has found gone. The thread must be stopped.
    static void stop_abandoned_timers(const Slot& slot, ProbedThread& probed);

private:
    struct Amount {
        MetricId metric;
        Place place;
        std::int64_t amount;
        Marks marks;
    };

    struct Reading {
        std::int64_t amount = 0;
        double calls = 0; ///< that reached a timer
        double cost = 0;
        Marks marks = 0;
    };

    /// One moment on the two clocks.
    struct Moment {
        Nanos time;
        std::uint64_t stamp;
    };

    void add(Amount amount);
    void pass_on_oldest();
    static Reading read_sum(const Accumulator& accumulator, ProbedThread& probed, const SlotCopy& slot);
    Reading read_timer(arch::Cell timer, ProbedThread& probed, const SlotCopy& slot, std::uint64_t stamp) const;
    /// Returns the cost.
    double report(const Accumulator& accumulator, ProbedThread& probed, const Reading& reading);
    /// Returns the time stamp, and keeps tick_length_ up to date.
    std::uint64_t read_clock();

    Sink& sink_;
    const CostLimiter& limiter_;
    std::deque<Amount> amounts_;
    Moment last_calibration_;
    double tick_length_ = 0;
    bool calibrated_ = false; ///< over a whole interval
};

} // namespace pleat
