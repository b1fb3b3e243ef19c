#pragma once

#include "platforms/linux/probes/probed_threads.hpp"

namespace pleat {

/// Keeps probes within the cost limit, by having timers time only a random share of the calls.
class CostLimiter {
public:
    /// Each thinned timer's TIMER_THINNING, in one address space.
    using Thinning = std::map<arch::Cell, std::uint32_t>;

    /// Over a shorter time, a burst of calls says little.
    static constexpr Nanos shortest_judgement = 5 * millisecond;

    /// One call in so many is timed, on average.
    static double weight_of(std::uint32_t thinning) { return thinning / 2.0 + 1; }

    explicit CostLimiter(Sink& sink) : sink_(sink) {}

    CostLimit limit;
    std::set<RequestId> optional_requests;

    bool may_thin(const Accumulator& accumulator) const;
    /// Sets the thinning anew, from the costs that the threads have run up in this time.
    void judge(const Accumulators& accumulators, ProbedThreads& probed_threads, Nanos elapsed, Thinning& thinning);

private:
    void judge(const ProbedThread& probed, double elapsed, Thinning& wanted);

    Sink& sink_;
    bool excess_reported_ = false;
};

} // namespace pleat
