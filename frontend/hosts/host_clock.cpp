#include "frontend/hosts/host_clock.hpp"

#include <cmath>

namespace pleat {

namespace {
/// About a minute's worth, so that a change of drift is followed.
constexpr std::size_t samples_kept = 64;
/// What is expected of a crystal before any evidence. It keeps a few close readings from implying a wild drift.
constexpr double usual_drift = 100e-6;
/// NTP slews a clock by no more than this.
constexpr double greatest_drift = 1000e-6;
} // namespace

// Least squares, in which a reading counts for less the longer its round trip took.
void HostClock::add(const link::ClockSample& newest) {
    samples_.push_back(newest);
    if (samples_.size() > samples_kept) samples_.pop_front();

    double weights = 0, times = 0, offsets = 0, squares = 0, products = 0;
    uncertainty_ = newest.round_trip / 2;
    for (const link::ClockSample& sample : samples_) {
        uncertainty_ = std::min(uncertainty_, sample.round_trip / 2);
        const auto error = static_cast<double>(std::max(sample.round_trip / 2, microsecond));
        const double weight = 1 / (error * error);
        const auto time = static_cast<double>(sample.at - newest.at);
        const auto offset = static_cast<double>(sample.offset - newest.offset);
        weights += weight;
        times += weight * time;
        offsets += weight * offset;
        squares += weight * time * time;
        products += weight * time * offset;
    }
    const double mean_time = times / weights;
    const double mean_offset = offsets / weights;
    const double slope =
        (products - times * mean_offset) / (squares - times * mean_time + 1 / (usual_drift * usual_drift));
    drift_ = std::clamp(slope, -greatest_drift, greatest_drift);
    fitted_at_ = newest.at + std::llround(mean_time);
    fitted_offset_ = newest.offset + std::llround(mean_offset);
}

Nanos HostClock::offset(Nanos time) const {
    return fitted_offset_ + std::llround(drift_ * static_cast<double>(time - fitted_at_));
}

} // namespace pleat
