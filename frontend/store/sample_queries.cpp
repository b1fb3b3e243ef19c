#include "frontend/store/sample_queries.hpp"

#include "common/error.hpp"

#include <cmath>
#include <utility>

namespace pleat {
namespace {

/// The node or its ancestor that fits the pattern.
std::optional<NodeId> matching_ancestor(const Resources& resources, const Path& pattern, NodeId node) {
    for (;; node = resources[node].parent) {
        if (resources.matches(pattern, node)) return node;
        if (resources.is_root(node)) return std::nullopt;
    }
}

std::optional<FocusNodes> task_focus(const Resources& resources, Focus pattern, NodeId task) {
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

bool is_sampled_by(const Store& store, MetricId metric, std::string_view name) {
    const Hierarchy* const hierarchy = store.hierarchies().find(name);
    return hierarchy && hierarchy->sampled && std::ranges::count(hierarchy->metrics, store.metrics[metric].name) > 0;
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

std::optional<SampledMetric> sampled_metric(const Store& store, const HistogramKey& key) {
    for (const NodeId node : store.resources.refinement(key.focus.refinement))
        if (!is_sampled_by(store, key.metric, store.resources[store.resources.root_of(node)].name)) return std::nullopt;
    return sampled_metric(key.metric);
}

std::optional<SampledMetric> sampled_metric(const Store& store, const Selection& selection) {
    for (const auto& [hierarchy, path] : selection.focus.further)
        if (!is_sampled_by(store, selection.metric, hierarchy)) return std::nullopt;
    return sampled_metric(selection.metric);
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
        const auto [parent, procedure, inlined] = stacks_[call];
        NodeId& counted = counted_as_[procedure];
        if (counted == unknown)
            counted = matching_ancestor(resources, selection.focus.procedure, procedure).value_or(root::procedure);
        if (counted != root::procedure && (inclusive_ || !inlined))
            nearest_[call] = call;
        else if (inclusive_ || inlined)
            nearest_[call] = nearest_[parent];
    }
}

RefinementMatcher::RefinementMatcher(const Store& store, const Refinement& pattern, Numbering numbering)
    : store_(store), numbering_(std::move(numbering)),
      ranges_(pattern.empty() ? 0 : store.node_lists.entries().size()) {
    for (const auto& [hierarchy, path] : pattern) pattern_.emplace_back(store.resources.root_named(hierarchy), path);
    if (!numbering_) numbering_ = std::bind_front(&Resources::find_refinement, &store.resources);
}

RefinementMatcher::Range RefinementMatcher::add_refinements(NodeListId nodes) {
    const Resources& resources = store_.resources;
    const std::vector<NodeId> listed = store_.node_lists.nodes(nodes);
    std::vector<std::vector<NodeId>> combinations(1);
    for (const auto& [top, path] : pattern_) {
        std::set<NodeId> fitting;
        for (const NodeId node : listed) {
            const auto fit = resources.root_of(node) == top ? matching_ancestor(resources, path, node) : std::nullopt;
            if (fit) fitting.insert(*fit);
        }
        for (const std::vector<NodeId>& begun : std::exchange(combinations, {}))
            for (const NodeId node : fitting) combinations.emplace_back(begun).push_back(node);
    }
    const std::size_t first = found_.size();
    for (std::vector<NodeId>& combination : combinations)
        if (const auto id = numbering_(std::move(combination))) found_.push_back(*id);
    return {first, found_.size() - first};
}

Span lived_span(const Store& store, const KeptSamples::Estimate& sample) {
    const Span life = store.resources[sample.task].life;
    if (life.length() == 0) return sample.span;
    const Nanos end = std::clamp(sample.span.end, life.begin + 1, life.end);
    return {std::clamp(sample.span.begin, life.begin, end - 1), end};
}

void each_sample(const Store& store, Span stretch,
                 const std::function<void(NodeId, CallId, NodeListId, const SampledTimes&)>& visit) {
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
            visit(sample.task, sample.call, sample.nodes, times);
        });
    }
}

std::vector<SampledTimes> own_times_within(const Store& store, const Focus& focus, Span stretch) {
    require_sample_times(store);
    FocusMatcher matcher(store, {metric::cpu_inclusive, focus});
    RefinementMatcher further(store, focus.further, [](const std::vector<NodeId>&) { return unrefined; });
    std::vector<SampledTimes> own(store.stacks.calls().size());
    each_sample(store, stretch, [&](NodeId task, CallId call, NodeListId nodes, const SampledTimes& times) {
        if (!matcher.focus_of(task) || further.refinements(nodes).empty()) return;
        matcher.each_procedure(call, [&](NodeId) { own[call] += times; });
    });
    return own;
}

TimesByNode times_by_node(const Store& store, const Selection& selection, Span stretch) {
    TimesByNode sums;
    if (!sampled_metric(store, selection)) return sums;
    FocusMatcher matcher(store, selection);
    // With one hierarchy, a node's number can stand for its refinement.
    RefinementMatcher further(store, selection.focus.further, [](const std::vector<NodeId>& one) { return one.at(0); });
    each_sample(store, stretch, [&](NodeId task, CallId call, NodeListId nodes, const SampledTimes& times) {
        if (!matcher.focus_of(task)) return;
        sums.all += times;
        bool counts = false;
        matcher.each_procedure(call, [&](NodeId) { counts = true; });
        if (!counts) return;
        for (const NodeId node : further.refinements(nodes)) sums.parts[node] += times;
    });
    return sums;
}

bool has_unknown_nodes(const Store& store, NodeId top) {
    return store.node_lists.is_full() || store.resources[top].children.contains(unknown_node);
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
