#pragma once

#include "platforms/linux/probes/seats.hpp"

namespace pleat {

/// Turns what slots hold into amounts, and keeps timers within the cost limit.
class Meter {
public:
    explicit Meter(Sink& sink);

    CostLimit limit;
    std::set<RequestId> optional_requests;

    /// Reports what is new in the slot.
    void read(Gauges& gauges, Seat& seat);
    /// Takes what a forked thread has inherited as already reported.
    void take_note(Gauges& gauges, Seat& seat);
    /// Reads all the slots, and sets how often timers time from now on.
    void read_all(Gauges& gauges, Seats& seats, Nanos elapsed);
    /// Opens the task's series, and passes the gauges' marks on to them.
    void open(Gauges& gauges, TaskId task);
    /// Starts a timer for a call that began before the timer was put in, if it is not running.
    static void start_timer(const Slot& slot, x86::Cell timer, Address return_address_at, Address return_address);
    /// For an exiting thread: timers whose frames ended unseen, too lately to be closed, become estimates.
    static void mark_abandoned(Gauges& gauges, const Seat& seat);

private:
    /// The time that probes add, as measured in the daemon.
    struct Costs {
        double count;
        double stamp;

        double timer() const { return 2 * stamp + 4 * count; }
    };

    struct Reading {
        std::int64_t amount = 0;
        double calls = 0; ///< that reached a timer
        double cost = 0;
        Marks marks = 0;
    };

    Reading read_sum(const Gauge& gauge, Seat& seat);
    Reading read_timer(const Gauge& gauge, Seat& seat, std::uint64_t stamp);
    bool close_if_abandoned(const Gauge& gauge, Seat& seat);
    bool may_thin(const Gauge& gauge) const;
    const Costs& costs();

    Sink& sink_;
    Nanos first_time_;
    std::uint64_t first_stamp_;
    double tick_length_ = 0;
    std::optional<Costs> costs_;
    /// Of the seat read last: its probes' cost, and the calls that each of its timers saw.
    double seat_cost_ = 0;
    std::vector<std::pair<Gauge*, double>> seat_timers_;
    bool excess_reported_ = false;
};

} // namespace pleat
