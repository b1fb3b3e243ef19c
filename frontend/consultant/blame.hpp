#pragma once

#include "frontend/consultant/diagnosis.hpp"

#include <algorithm>

// The first half of a diagnosis: which time counts against which hypothesis.
//
// Each sample is first put into a class, by its activity and the call that it is in. Computing is `cpu_bound`, and
// waiting for a lock is `sync_wait`. Other waits count only if they hold something up, which depends on the thread's
// team: the threads of one program, or the ranks of a job. A wait for a member with more work is `imbalance`.
namespace pleat {

/// Some or all of a sample's time.
struct Charge {
    const Sample* sample = nullptr;
    const StackShape* shape = nullptr;
    Nanos time = 0;
};

/// Threads or ranks that wait for others of their team, which have more work.
struct Imbalance {
    SampledThreads overloaded;
    SampledThreads waiting;
    std::size_t team_size = 0;
    std::vector<Charge> waits;
    /// The work of an overloaded one less that of a waiting one, so some times are negative.
    std::vector<Charge> extra_work;
    double waiting_share = 0;
};

struct Blame {
    /// By hypothesis, up to small_io. Idle time is in none.
    std::array<std::vector<Charge>, hypothesis::imbalance> charges;
    std::vector<Imbalance> imbalances;
};

/// The entry with the most time, of a map that is not empty.
template <class Map>
auto largest(const Map& times) {
    return *std::max_element(times.begin(), times.end(), [](auto& a, auto& b) { return a.second < b.second; });
}

Blame assign_blame(StackShapes& shapes, const std::vector<Sample>& samples, Span span, const ThreadMetrics& metrics);

} // namespace pleat
