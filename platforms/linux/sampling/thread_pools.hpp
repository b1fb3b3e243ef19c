#pragma once

#include "platforms/linux/sampling/profile.hpp"

#include <deque>

// A lightly loaded server spreads its work over many threads. Each of them may run for a few milliseconds in a second,
// and so go for seconds without a sample, although together they get plenty.
//
// Threads of one process that block in the same stack are taken to do the same kind of work. What one of them uses in a
// tick without a sample goes to the latest samples of all of them. Only samples of short bursts are shared in this way,
// since longer work has samples enough for its own time.
namespace pleat {

/// A sample that also gets time which has no sample of its own.
struct ReusedSample {
    Stack stack;
    double weight = 0; ///< all that it has stood for, which its error grows with
};

class ThreadPool {
public:
    /// One of its threads has used this much of a processor. `is_covered` if it could have been sampled meanwhile.
    void count(Nanos time, bool is_covered);
    Nanos uncovered_time() const { return uncovered_time_; }
    /// Whether its threads may keep their time for a sample that is still to come.
    bool may_await_sample() const;

    /// Any sample shows that sampling works.
    void note_sample() { since_sample_ = 0; }
    void share(ReusedSample sample);
    /// That of the latest samples which stands for least so far; null if none is to be trusted.
    ReusedSample* next_sample();

private:
    std::deque<ReusedSample> samples_;
    Nanos since_sample_ = 0;
    Nanos uncovered_time_ = 0;
};

/// A pool lasts while a thread belongs to it, and for a while longer, since a thread may block in several places by
/// turns.
class ThreadPools {
public:
    std::shared_ptr<ThreadPool> of(TaskId process, const Stack& blocked);

private:
    std::map<std::pair<TaskId, std::size_t>, std::shared_ptr<ThreadPool>> pools_; ///< by a hash of the frames
    std::size_t in_use_ = 0;                                                      ///< when they were last counted
};

} // namespace pleat
