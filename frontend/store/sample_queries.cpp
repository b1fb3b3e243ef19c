#include "frontend/store/sample_queries.hpp"

#include "common/error.hpp"

#include <cmath>

namespace pleat {
namespace {

/// The node or its ancestor that fits the pattern.
std::optional<NodeId> matching_ancestor(const Resources& resources, const Path& pattern, NodeId node) {
    for (;; node = resources[node].parent) {
        if (resources.matches(pattern, node)) return node;
        if (node < root::count) return std::nullopt;
    }
}

std::optional<FocusNodes> task_focus(const Resources& resources, Focus pattern, NodeId task) {
    // No kept sample has nodes of further hierarchies.
    if (!pattern.further.empty()) return std::nullopt;
    FocusNodes focus = whole_program;
    focus[root::process] = task;
    focus[root::machine] = resources[task].host;
    pattern.procedure.clear();
    for (const NodeId top : basic_roots) {
        const auto node = matching_ancestor(resources, pattern[top], focus[top]);
        if (!node) return std::nullopt;
        focus[top] = *node;
    }
    return focus;
}

} // namespace

std::optional<SampledMetric> sampled_metric(MetricId metric) {
    switch (metric) {
    case metric::cpu: return SampledMetric{on_processor, false};
    case metric::cpu_inclusive: return SampledMetric{on_processor, true};
    case metric::sync_wait: return SampledMetric{1U << WIRE_SYNC_WAIT | 1U << WIRE_SYNC_SPIN, true};
    case metric::io_wait: return SampledMetric{1U << WIRE_IO_WAIT, true};
    default: return std::nullopt;
    }
}

std::optional<SampledMetric> sampled_metric(const HistogramKey& key) {
    return key.focus.refinement == unrefined ? sampled_metric(key.metric) : std::nullopt;
}

FocusMatcher::FocusMatcher(const Store& store, const Selection& selection)
    : stacks_(store.stacks), inclusive_(sampled_metric(selection.metric).value_or(SampledMetric{}).inclusive),
      covers_all_procedures_(selection.focus.procedure.empty()), task_foci_(store.resources.size()) {
    const Resources& resources = store.resources;
    for (std::vector<NodeId> tasks{root::process}; !tasks.empty();) {
        const NodeId task = tasks.back();
        tasks.pop_back();
        task_foci_[task] = task_focus(resources, selection.focus, task);
        for (const auto& [name, child] : resources[task].children) tasks.push_back(child);
    }
    if (covers_all_procedures_) return;

    constexpr auto unknown = ~NodeId{0};
    counted_as_.assign(resources.size(), unknown);
    visited_.resize(resources.size());
    nearest_.resize(stacks_.calls().size());
    for (CallId call = 1; call < nearest_.size(); ++call) {
        const auto [parent, procedure] = stacks_[call];
        NodeId& counted = counted_as_[procedure];
        if (counted == unknown)
            counted = matching_ancestor(resources, selection.focus.procedure, procedure).value_or(root::procedure);
        if (counted != root::procedure)
            nearest_[call] = call;
        else if (inclusive_)
            nearest_[call] = nearest_[parent];
    }
}

Span lived_span(const Store& store, const KeptSamples::Estimate& sample) {
    const Span life = store.resources[sample.task].life;
    if (life.length() == 0) return sample.span;
    const Nanos end = std::clamp(sample.span.end, life.begin + 1, life.end);
    return {std::clamp(sample.span.begin, life.begin, end - 1), end};
}

void each_sample(const Store& store, Span stretch,
                 const std::function<void(NodeId, CallId, const SampledTimes&)>& visit) {
    stretch = stretch.overlap(store.stretch());
    for (std::size_t activity = 0; activity <= WIRE_IDLE; ++activity) {
        SampledTimes times{};
        store.samples.each(activity, stretch, [&](const KeptSamples::Estimate& sample) {
            const Span span = lived_span(store, sample);
            const double share = to_seconds(span.overlap(stretch).length()) / to_seconds(span.length());
            // Where in its tick a sample fell is not known, so one at the edge may belong to the other side.
            const double doubtful = sample.weight > 0 ? sample.time * std::min(share, 1 - share) : 0;
            times[activity] = std::llround(sample.time * share);
            times.squares[activity] = sample.weight * sample.time * share + doubtful * doubtful;
            times.thinning_variance = sample.variance * share * share;
            visit(sample.task, sample.call, times);
        });
    }
}

std::vector<SampledTimes> own_times_within(const Store& store, const FocusNodes& focus, Span stretch) {
    require_sample_times(store);
    FocusMatcher matcher(store, {metric::cpu_inclusive, store.resources.focus(focus)});
    std::vector<SampledTimes> own(store.stacks.calls().size());
    each_sample(store, stretch, [&](NodeId task, CallId call, const SampledTimes& times) {
        if (matcher.focus_of(task)) matcher.each_procedure(call, [&](NodeId) { own[call] += times; });
    });
    return own;
}

void require_sample_times(const Store& store) {
    if (!store.has_sample_times()) fail("{}", no_sample_times);
}

Selection selection_like(const Store& store, const HistogramKey& key) {
    Selection selection{key.metric};
    for (const NodeId top : basic_roots)
        for (NodeId node = key.focus[top]; node != top; node = store.resources[node].parent)
            selection.focus[top].emplace_back(each_child);
    selection.focus.further = store.resources.focus(key.focus).further;
    for (auto& [hierarchy, path] : selection.focus.further) path.assign(path.size(), std::string(each_child));
    return selection;
}

} // namespace pleat
