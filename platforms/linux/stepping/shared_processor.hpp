#pragma once

#include "common/time.hpp"
#include "platforms/linux/stepping/guardian.hpp"

#include <map>

namespace pleat {

/// Keeps threads that trap in quick succession on the processor that we run on. Taking turns on one processor is
/// nearly three times as fast as waking each other on two. A thread must be let go before it makes a system call,
/// so that it can neither see this nor hand it down.
class SharedProcessor {
public:
    explicit SharedProcessor(Guardian& guardian) : guardian_(guardian) {}

    /// Returns whether the thread is now bound.
    bool trapped(int tid);
    void unbind(int tid);
    /// Of those that have not trapped since the last call.
    void unbind_quiet();

private:
    struct TrapRate {
        Nanos last_trap = 0;
        int streak = 0;
    };

    void bind(Guardian::ThreadRecord& record);

    Guardian& guardian_;
    std::map<int, TrapRate> rates_;
    int bound_ = 0;
    int processor_ = 0;
    cpu_set_t own_{};
    Nanos last_review_ = 0;
};

} // namespace pleat
