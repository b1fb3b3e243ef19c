#pragma once

#include "frontend/consultant/window.hpp"

#include <functional>

// From the samples of one window to suspects. blame.hpp has the first half, and diagnosis.cpp the second.
namespace pleat {

using SampledThreads = std::vector<std::shared_ptr<const SampledThread>>;

/// A focus is narrowed to whatever has this much of a suspect's time.
constexpr double dominant = 0.85;

/// A hypothesis and a procedure that the samples point to.
struct Suspect {
    HypothesisId hypothesis = 0;
    /// A library or the root, if no procedure of the user's stands out.
    NodeId procedure = root::procedure;
    /// Narrowed to the machine, process and thread, where one of several has most of it.
    Focus focus;
    TimeByStep time;
    /// The stack with most of that time.
    CallId stack = no_call;
    /// What the procedure calls for most of that time, if anything.
    std::optional<NodeId> chief_callee;
    /// Those who spend the time. For an imbalance, those who wait.
    SampledThreads threads;
    /// For an imbalance: those who are waited for, and where the others wait.
    SampledThreads overloaded;
    CallId waiting_stack = no_call;
    double waiting_share = 0;
};

struct Diagnosis {
    /// The time that shares are taken of: that of all threads, less what is idle.
    TimeByStep time;
    std::array<Nanos, hypothesis::built_in> time_by_hypothesis{};
    std::vector<Suspect> suspects;
    /// The user's procedures by the time on the stack, the most first.
    std::vector<NodeId> busiest;
};

/// What the stacks do not tell, from the histograms of the same time.
struct ThreadMetrics {
    /// Whether this procedure's reads and writes are many and small.
    std::function<bool(NodeId procedure, const SampledThread& thread)> small_transfers;
    /// Whether its process reads or writes at all.
    std::function<bool(const SampledThread& thread)> transfers;
    /// Whether a thread wakes up now and then, though for too short a time to be sampled.
    std::function<bool(const SampledThread& thread)> wakes_up;
};

Diagnosis diagnose(const Resources& resources, StackShapes& shapes, const ConsultantSettings& settings,
                   const std::vector<Sample>& samples, Span span, const ThreadMetrics& metrics);

Nanos sum_of(const TimeByStep& times);

inline double ratio(Nanos part, Nanos whole) {
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

} // namespace pleat
