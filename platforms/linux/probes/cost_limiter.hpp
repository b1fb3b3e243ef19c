#pragma once

#include "platforms/linux/probes/seats.hpp"

namespace pleat {

/// Keeps probes within the cost limit, by having timers time only a random share of the calls.
class CostLimiter {
public:
    /// Each thinned timer's TIMER_THINNING, in one address space.
    using Thinning = std::map<x86::Cell, std::uint32_t>;

    /// Over a shorter time, a burst of calls says little.
    static constexpr Nanos shortest_judgement = 5 * millisecond;

    /// One call in so many is timed, on average.
    static double weight_of(std::uint32_t thinning) { return thinning / 2.0 + 1; }

    explicit CostLimiter(Sink& sink) : sink_(sink) {}

    CostLimit limit;
    std::set<RequestId> optional_requests;

    bool may_thin(const Gauge& gauge) const;
    /// Sets the thinning anew, from the costs that the seats have run up in this time.
    void judge(const Gauges& gauges, Seats& seats, Nanos elapsed, Thinning& thinning);

private:
    void judge(const Seat& seat, double elapsed, Thinning& wanted);

    Sink& sink_;
    bool excess_reported_ = false;
};

} // namespace pleat
