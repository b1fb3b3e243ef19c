#pragma once

#include "frontend/store/store.hpp"

#include <functional>

// Which samples count for which histograms, by the same rules as in the daemon.
namespace pleat {

/// How a metric follows from stacks.
struct SampledMetric {
    ActivitySet activities = 0;
    bool inclusive = false; ///< it counts for each procedure on the stack, not only for the innermost
};

/// Nothing for a metric that does not.
std::optional<SampledMetric> sampled_metric(MetricId metric);
/// Nothing also for a focus that the stacks cannot tell apart from others.
std::optional<SampledMetric> sampled_metric(const HistogramKey& key);

/// Finds the foci of a selection under which a sample counts. The selection's metric must be sampled.
class FocusMatcher {
public:
    FocusMatcher(const Store& store, const Selection& selection);

    /// The focus that holds the task, with all procedures; nothing if the selection leaves the task out.
    const std::optional<FocusNodes>& focus_of(NodeId task) const { return task_foci_[task]; }

    /// Visits each node of the Procedure hierarchy that the stack counts for, once.
    template <class Visit>
    void each_procedure(CallId call, Visit visit) {
        if (covers_all_procedures_) return visit(NodeId{root::procedure});
        ++visit_;
        for (call = nearest_[call]; call != no_call; call = inclusive_ ? nearest_[stacks_[call].parent] : no_call) {
            const NodeId procedure = counted_as_[stacks_[call].procedure];
            if (visited_[procedure] == visit_) continue;
            visited_[procedure] = visit_;
            visit(procedure);
        }
    }

private:
    const CallTree& stacks_;
    bool inclusive_;
    bool covers_all_procedures_;
    std::vector<std::optional<FocusNodes>> task_foci_; ///< by node
    std::vector<NodeId> counted_as_;                   ///< by node; the root for one that does not count
    std::vector<CallId> nearest_;                      ///< by call: the innermost frame that counts
    std::vector<std::uint64_t> visited_;               ///< by node
    std::uint64_t visit_ = 0;
};

/// The sample's span within its task's life, since a tick can be longer than that.
Span lived_span(const Store& store, const KeptSamples::Estimate& sample);

/// Visits the task, the call and the times of each kept sample's part within the stretch.
void each_sample(const Store& store, Span stretch,
                 const std::function<void(NodeId, CallId, const SampledTimes&)>& visit);

/// As CallTree::own_times, for a stretch of the run. Fails if the store has no samples with times.
std::vector<SampledTimes> own_times_within(const Store& store, const FocusNodes& focus, Span stretch);

inline constexpr std::string_view no_sample_times =
    "this recording is from an earlier release, which kept only the totals of its stacks and not their times. "
    "Ask pleat report for the whole run as text, JSON or folded stacks, or record the run again";

/// Fails with that reason if the store cannot tell when its stacks were seen.
void require_sample_times(const Store& store);

/// The selection of this histogram and of all that are as deep in each hierarchy.
Selection selection_like(const Store& store, const HistogramKey& key);

} // namespace pleat
