#pragma once

#include "frontend/store/resources.hpp"

#include <span>
#include <unordered_map>

namespace pleat {

/// A stack, as its innermost frame's place in the call tree. Parents have lower ids than their children.
using CallId = std::uint32_t;
/// The empty stack, which is the parent of every outermost frame.
constexpr CallId no_call = 0;

/// By wire_activity.
using ActivityTimes = std::array<Nanos, WIRE_IDLE + 1>;

inline Nanos processor_time(const ActivityTimes& times) { return times[WIRE_COMPUTING] + times[WIRE_SYNC_SPIN]; }

inline ActivityTimes& operator+=(ActivityTimes& sum, const ActivityTimes& more) {
    for (std::size_t activity = 0; activity < sum.size(); ++activity) sum[activity] += more[activity];
    return sum;
}

/// The sampled stacks, and the time that each thread spent in each. Past either limit no time is lost: a new stack
/// counts for its deepest known caller, and a new pair of thread and stack for the program as a whole.
class CallTree {
public:
    static constexpr std::size_t most_calls = 500'000;
    static constexpr std::size_t most_pairs = 1'000'000;

    struct Call {
        CallId parent = no_call;
        NodeId procedure = root::procedure;
    };
    using TimesByCall = std::unordered_map<CallId, ActivityTimes>;

    const std::vector<Call>& calls() const { return calls_; }
    const Call& operator[](CallId id) const { return calls_[id]; }
    CallId callee(CallId caller, NodeId procedure);
    /// The procedures on a stack, outermost first.
    std::vector<NodeId> frames(CallId id) const;

    /// Returns the task that the time was counted for.
    NodeId add(NodeId task, CallId call, const ActivityTimes& times);
    void merge_task(NodeId from, NodeId into);
    const std::unordered_map<NodeId, TimesByCall>& tasks() const { return tasks_; }

    /// The own time of each call, by id, for the tasks in the focus and the stacks that pass through its procedure.
    std::vector<ActivityTimes> own_times(const Resources& resources, const FocusNodes& focus) const;

private:
    void put(NodeId task, CallId call, const ActivityTimes& times);

    std::vector<Call> calls_{1};
    std::unordered_map<std::uint64_t, CallId> callees_;
    std::unordered_map<NodeId, TimesByCall> tasks_;
    std::size_t pairs_ = 0;
};

} // namespace pleat
