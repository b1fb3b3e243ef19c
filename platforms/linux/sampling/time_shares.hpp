#pragma once

#include "platforms/linux/sampling/profile.hpp"

namespace pleat {

/// Shares time that the kernel has counted among the samples that tell where it went. It never gives out more than
/// was counted.
class TimeShares {
public:
    using Shares = std::map<Stack, SampledTime>;

    /// Up to `reserve` is held back for later samples, so that rare and short activities get their share.
    explicit TimeShares(Nanos reserve) : reserve_(reserve) {}

    /// It may be negative, to correct an earlier guess.
    void count(Nanos time);
    /// The sample stands for about `weight`.
    void sample(const Stack& stack, Nanos weight);
    /// Gives out time to the samples since the last call.
    Shares settle();
    Nanos owed() const { return owed_; }
    /// Forgets what no sample can explain.
    void write_off_excess() { owed_ = std::min(owed_, reserve_); }

private:
    Nanos reserve_;
    Nanos owed_ = 0;
    Nanos fresh_ = 0; ///< counted since the last settling
    Shares weights_;
    int samples_ = 0;
};

} // namespace pleat
