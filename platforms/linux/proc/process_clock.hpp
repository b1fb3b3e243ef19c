#pragma once

#include "common/time.hpp"
#include "platforms/linux/proc/growth.hpp"

namespace pleat {

/// A process's processor time, which can be read until it is reaped.
class ProcessClock {
public:
    explicit ProcessClock(int pid) : known_(clock_getcpuclockid(pid, &id_) == 0) {}

    /// The time that it has used since the last call, or else since its start.
    Nanos advance() { return known_ ? growth(time_, std::max(read_clock(id_), time_)) : 0; }
    /// As of that call.
    Nanos time() const { return time_; }

private:
    clockid_t id_ = 0;
    bool known_;
    Nanos time_ = 0;
};

} // namespace pleat
