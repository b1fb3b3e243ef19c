#pragma once

#include "platforms/linux/probes/cost_limiter.hpp"

namespace pleat {

/// Turns what slots hold into amounts.
class Meter {
public:
    Meter(Sink& sink, const CostLimiter& limiter);

    /// Reports what is new in the slot.
    void read(const Gauges& gauges, Seat& seat);
    /// Opens the task's series, and passes the gauges' marks on to them.
    void open(const Gauges& gauges, TaskId task);
    /// Starts a timer for a call that began before the timer was put in, if it is not running.
    static void start_timer(const Slot& slot, x86::Cell timer, Address return_address_at, Address return_address);
    /// For an exiting thread: timers whose frames ended unseen, too lately to be closed, become estimates.
    static void mark_abandoned(const Gauges& gauges, const Seat& seat);

private:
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

    static Reading read_sum(const Gauge& gauge, Seat& seat);
    Reading read_timer(x86::Cell timer, Seat& seat, std::uint64_t stamp) const;
    /// Returns the time stamp, and keeps tick_length_ up to date.
    std::uint64_t read_clock();

    Sink& sink_;
    const CostLimiter& limiter_;
    Moment last_calibration_;
    double tick_length_ = 0;
    bool calibrated_ = false; ///< over a whole interval
};

} // namespace pleat
