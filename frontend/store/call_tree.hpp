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

/// A bit for each wire_activity.
using ActivitySet = unsigned;
constexpr ActivitySet on_processor = 1U << WIRE_COMPUTING | 1U << WIRE_SYNC_SPIN;
constexpr ActivitySet off_processor = 1U << WIRE_SYNC_WAIT | 1U << WIRE_IO_WAIT | 1U << WIRE_IDLE;

constexpr bool contains(ActivitySet activities, std::size_t activity) { return (activities >> activity & 1) != 0; }

inline Nanos time_in(const ActivityTimes& times, ActivitySet activities) {
    Nanos time = 0;
    for (std::size_t activity = 0; activity < times.size(); ++activity)
        if (contains(activities, activity)) time += times[activity];
    return time;
}

/// Times with what their errors follow from.
struct SampledTimes : ActivityTimes {
    std::array<double, WIRE_IDLE + 1> squares{}; ///< as in SampledTime
    double thinning_variance = 0;                ///< if they come from KeptSamples

    SampledTimes& operator+=(const SampledTimes& more) {
        static_cast<ActivityTimes&>(*this) += more;
        for (std::size_t activity = 0; activity < squares.size(); ++activity)
            squares[activity] += more.squares[activity];
        thinning_variance += more.thinning_variance;
        return *this;
    }
};

/// The sampled stacks, and the time that each thread spent in each during each phase. Past a limit no time is lost:
/// a new thread counts as the program as a whole, and a new stack ends in a stand-in below its deepest known caller.
class CallTree {
public:
    static constexpr std::size_t most_calls = 500'000;
    static constexpr std::size_t most_places = 1'000'000;

    struct Call {
        CallId parent = no_call;
        NodeId procedure = root::procedure;
        bool inlined = false; ///< its code lies within that of its parent
    };
    /// In the argument of stack(), this bit of a procedure marks such a call.
    static constexpr NodeId inlined_bit = 1U << 31;
    /// What time is counted for. Here phase 0 is only the time before the first named phase.
    struct Place {
        NodeId task = root::process;
        std::uint32_t phase = 0;
        CallId call = no_call;

        auto operator<=>(const Place&) const = default;
    };
    using Times = std::map<Place, SampledTimes>;

    const std::vector<Call>& calls() const { return calls_; }
    const Call& operator[](CallId id) const { return calls_[id]; }
    /// The stack of these procedures, outermost first.
    CallId stack(std::span<const NodeId> procedures, Resources& resources);
    /// Finds or adds one call, whatever the limit.
    CallId callee(CallId caller, NodeId procedure, bool inlined = false);
    /// The call that holds the code of this one: itself, or the one that it is inlined into.
    CallId holder(CallId id) const;
    /// For each call, the first with the same procedures. Those differ only in what is inlined, and are shown as one.
    std::vector<CallId> first_alike() const;
    /// The procedures on a stack, outermost first.
    std::vector<NodeId> frames(CallId id) const;

    /// The place itself, or the one that stands in for it past the limit.
    Place with_room(Place place, Resources& resources);
    void add(Place place, const SampledTimes& times) { times_[place] += times; }
    void replace_times(Times times) { times_ = std::move(times); }
    void merge_task(NodeId from, NodeId into);
    const Times& times() const { return times_; }
    std::vector<Place> places_of(NodeId task) const;

    /// The own time of each call, by id, for the tasks in the focus and the stacks that pass through its procedure.
    /// Phase 0 is the whole run.
    std::vector<SampledTimes> own_times(const Resources& resources, const FocusNodes& focus,
                                        std::size_t phase = 0) const;

private:
    CallId cut_below(CallId caller, Resources& resources);

    std::vector<Call> calls_{1};
    std::unordered_map<std::uint64_t, CallId> callees_;
    Times times_;
};

} // namespace pleat
