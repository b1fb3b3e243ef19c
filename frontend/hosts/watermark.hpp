#pragma once

#include "common/time.hpp"

#include <set>
#include <vector>

namespace pleat {

/// How far in the run's time each daemon's data has come, and so how far all the data has.
class Watermark {
public:
    /// Adds a daemon that has no data from before `time`. Daemons are numbered from 0, in this order.
    void add(Nanos time) {
        by_daemon_.push_back(time);
        sorted_.insert(time);
    }

    /// `time` is `forever` for a daemon that will send no more.
    void advance(std::size_t daemon, Nanos time) {
        auto entry = sorted_.extract(by_daemon_[daemon]);
        entry.value() = time;
        sorted_.insert(std::move(entry));
        by_daemon_[daemon] = time;
        if (time != forever) newest_ = std::max(newest_, time);
    }

    Nanos of(std::size_t daemon) const { return by_daemon_[daemon]; }
    /// There must be a daemon.
    Nanos slowest() const { return *sorted_.begin(); }
    /// The end of the latest tick.
    Nanos newest() const { return newest_; }

private:
    std::vector<Nanos> by_daemon_;
    std::multiset<Nanos> sorted_;
    Nanos newest_ = 0;
};

} // namespace pleat
