#pragma once

#include "common/link/session.hpp"

namespace pleat {

/// How a host's monotonic clock stands to the frontend's: an offset that drifts, fitted to the latest readings.
class HostClock {
public:
    /// A daemon is told of a change in its offset once that is larger than this.
    static constexpr Nanos tolerance = 200 * microsecond;

    void add(const link::ClockSample& sample);
    bool known() const { return !samples_.empty(); }

    /// The host's clock less the frontend's, at a time on the frontend's.
    Nanos offset(Nanos time) const;
    /// How far the host's clock gains, as a fraction.
    double drift() const { return drift_; }
    /// The most by which the best reading can be wrong.
    Nanos uncertainty() const { return uncertainty_; }

private:
    std::deque<link::ClockSample> samples_;
    Nanos fitted_at_ = 0;
    Nanos fitted_offset_ = 0;
    double drift_ = 0;
    Nanos uncertainty_ = 0;
};

} // namespace pleat
