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
std::optional<SampledMetric> sampled_metric(const Store& store, const HistogramKey& key);
std::optional<SampledMetric> sampled_metric(const Store& store, const Selection& selection);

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

/// The same for the further hierarchies.
class RefinementMatcher {
public:
    /// Gives the number of the refinement that has these nodes, or nothing to leave it out.
    using Numbering = std::function<std::optional<RefinementId>(std::vector<NodeId>)>;

    /// Without a numbering, it gives the refinements that the store has.
    RefinementMatcher(const Store& store, const Refinement& pattern, Numbering numbering = {});

    /// Those that a sample with these nodes counts for, each once. Valid until the next call.
    std::span<const RefinementId> refinements(NodeListId nodes) {
        if (pattern_.empty()) return {&unrefined, 1};
        if (!ranges_[nodes]) ranges_[nodes] = add_refinements(nodes);
        return std::span(found_).subspan(ranges_[nodes]->first, ranges_[nodes]->second);
    }

private:
    /// The first place in found_, and the count.
    using Range = std::pair<std::uint32_t, std::uint32_t>;

    Range add_refinements(NodeListId nodes);

    const Store& store_;
    std::vector<std::pair<NodeId, Path>> pattern_; ///< with the roots
    Numbering numbering_;
    std::vector<std::optional<Range>> ranges_; ///< by list
    std::vector<RefinementId> found_;
};

/// The sample's span within its task's life, since a tick can be longer than that.
Span lived_span(const Store& store, const KeptSamples::Estimate& sample);

/// Visits the task, the call, the further nodes and the times of each kept sample's part within the stretch.
void each_sample(const Store& store, Span stretch,
                 const std::function<void(NodeId, CallId, NodeListId, const SampledTimes&)>& visit);

struct TimesByNode {
    std::unordered_map<NodeId, SampledTimes> parts;
    SampledTimes all{}; ///< of the same tasks, wherever they were
};
/// The kept samples' times for each node that fits the selection, which must refine one further hierarchy. It makes
/// no histograms.
TimesByNode times_by_node(const Store& store, const Selection& selection, Span stretch = {0, forever});
/// Whether samples may lack their nodes of the hierarchy with this root.
bool has_unknown_nodes(const Store& store, NodeId top);

/// As CallTree::own_times, for a stretch of the run. Fails if the store has no samples with times.
std::vector<SampledTimes> own_times_within(const Store& store, const Focus& focus, Span stretch);

inline constexpr std::string_view no_sample_times =
    "this recording is from an earlier release, which kept only the totals of its stacks and not their times. "
    "Ask pleat report for the whole run as text, JSON or folded stacks, or record the run again";

/// Fails with that reason if the store cannot tell when its stacks were seen.
void require_sample_times(const Store& store);

/// The selection of this histogram and of all that are as deep in each hierarchy.
Selection selection_like(const Store& store, const HistogramKey& key);

} // namespace pleat
