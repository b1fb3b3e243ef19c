#include "frontend/store/sampled_past.hpp"

#include "frontend/store/incomplete_stacks.hpp"
#include "frontend/store/sample_queries.hpp"

#include <boost/unordered/unordered_flat_map.hpp>
#include <cmath>

namespace pleat {
namespace {

/// A series that was asked for from the start can begin somewhat later than its task.
constexpr Nanos shortest_gap = 200 * millisecond;

std::vector<Span> measured_spans(const Histogram& histogram) {
    const int first = histogram.first_bucket();
    return first < 0 ? std::vector<Span>() : histogram.slice(first, histogram.last_bucket()).measured;
}

/// Both are in order.
std::vector<Span> without(const std::vector<Span>& spans, const std::vector<Span>& others) {
    std::vector<Span> rest;
    auto other = others.begin();
    for (Span span : spans) {
        for (; other != others.end() && other->begin < span.end; ++other) {
            if (other->begin > span.begin) rest.push_back({span.begin, other->begin});
            span.begin = std::max(span.begin, other->end);
            if (other->end > span.end) break;
        }
        if (span.length() > 0) rest.push_back(span);
    }
    return rest;
}

/// The kernel counts a task's processor time. Samples stand in for that only while nobody asked for it.
bool is_counted(const Selection& selection) {
    return selection.metric == metric::cpu && selection.focus.procedure.empty() && selection.focus.further.empty();
}

/// Fills the gaps in the histograms of one selection.
class PastFiller {
public:
    enum class Missing : std::uint8_t { make, skip };

    PastFiller(Store& store, const Selection& selection, Missing missing)
        : store_(store), selection_(selection), missing_(missing), matcher_(store, selection),
          further_(store, selection.focus.further, std::bind_front(&Store::add_refinement, &store)),
          activities_(sampled_metric(selection.metric).value_or(SampledMetric{}).activities),
          past_(store.stretch().overlap({0, store.complete()})) {}

    void fill() {
        open_those_without_samples();
        if (store_.has_sample_times())
            add_samples();
        else
            add_totals();
    }

private:
    struct Target {
        HistogramId id = 0;
        std::vector<Span> gaps;
    };

    /// A task that was never seen in a procedure that is named has a figure too: 0.
    void open_those_without_samples() {
        for (const HistogramId id : store_.select(selection_)) target(store_.infos()[id].focus);
        const Focus place{.procedure = selection_.focus.procedure, .further = selection_.focus.further};
        if (!store_.resources.has_nodes_of(place)) return;
        const FocusNodes named = store_.add_focus(place);
        if (selection_.metric == metric::cpu && !store_.resources[named[root::procedure]].code.has_own_code()) return;
        for (NodeId task = 0; task < store_.resources.size(); ++task) {
            if (auto focus = matcher_.focus_of(task)) {
                (*focus)[root::procedure] = named[root::procedure];
                focus->refinement = named.refinement;
                target(*focus);
            }
        }
    }

    template <class Visit>
    void each_target(NodeId task, CallId call, NodeListId nodes, Visit visit) {
        std::optional<FocusNodes> focus = matcher_.focus_of(task);
        if (!focus) return;
        matcher_.each_procedure(call, [&](NodeId procedure) {
            (*focus)[root::procedure] = procedure;
            for (const RefinementId refinement : further_.refinements(nodes)) {
                focus->refinement = refinement;
                if (const Target& found = target(*focus); !found.gaps.empty()) visit(found);
            }
        });
    }

    void add_samples() {
        for (std::size_t activity = 0; activity <= WIRE_IDLE; ++activity) {
            if (!contains(activities_, activity)) continue;
            store_.samples.each(activity, past_, [&](const KeptSamples::Estimate& sample) {
                each_target(sample.task, sample.call, sample.nodes,
                            [&](const Target& found) { add_sample(found, sample); });
            });
        }
    }

    void add_sample(const Target& found, const KeptSamples::Estimate& sample) {
        const Span span = lived_span(store_, sample);
        auto gap = std::ranges::partition_point(found.gaps, [&](Span one) { return one.end <= span.begin; });
        for (; gap != found.gaps.end() && gap->begin < span.end; ++gap) {
            const Span part = span.overlap(*gap);
            const double share = to_seconds(part.length()) / to_seconds(span.length());
            store_.add(found.id, part, std::llround(sample.time * share));
        }
    }

    void add_totals() {
        std::map<std::pair<HistogramId, std::uint32_t>, Nanos> totals;
        for (const auto& entry : store_.stacks.times()) {
            const CallTree::Place& place = entry.first;
            const Nanos time = time_in(entry.second, activities_);
            if (time == 0 || place.phase >= store_.phases().size()) continue;
            each_target(place.task, place.call, no_nodes, [&](const Target& found) {
                totals[{found.id, place.phase}] += time;
            });
        }
        for (const auto& [key, time] : totals) {
            const auto [id, phase] = key;
            const auto& phases = store_.phases();
            const Span whole{phases[phase].span.begin,
                             phase + 1 < phases.size() ? phases[phase + 1].span.begin : forever};
            const std::vector<Span> measured = measured_spans(store_.data(id));
            const Span part = whole.overlap({measured.front().begin, measured.back().end});
            store_.add(id, part.length() > 0 ? part : measured.front(), time);
        }
    }

    const Target& target(const FocusNodes& focus) {
        const auto [entry, is_new] = targets_.try_emplace(focus);
        if (is_new) entry->second = open(focus);
        return entry->second;
    }

    Target open(const FocusNodes& focus) {
        const HistogramKey key{selection_.metric, focus};
        std::optional<HistogramId> id = store_.find(key);
        // While the run goes on, a counted histogram that is not there yet is still to come from its daemon.
        if (!id && (missing_ == Missing::skip || (is_counted(selection_) && !store_.ended()))) return {};
        std::vector<Span> gaps = sampled_spans(focus);
        if (id && store_.data(*id).last_bucket() >= 0) {
            const std::vector<Span> unmeasured = without(gaps, measured_spans(store_.data(*id)));
            if (!is_worth_filling(*id, unmeasured)) return {};
            if (store_.has_sample_times())
                gaps = unmeasured;
            else
                store_.empty(*id);
        }
        if (gaps.empty()) return {};
        id = store_.histogram(key);
        if (!id) return {};
        store_.mark(*id, marks_for(focus));
        for (const Span gap : gaps) store_.add_quiet_past(*id, gap);
        return {*id, std::move(gaps)};
    }

    /// Filling costs an exact histogram its exactness, and one without the samples' times its buckets.
    bool is_worth_filling(HistogramId id, const std::vector<Span>& gaps) const {
        const bool is_exact = !(store_.infos()[id].marks & estimated);
        if (!is_exact && store_.has_sample_times()) return true;
        if (is_exact && !is_counted(selection_)) return false;
        return std::ranges::any_of(gaps, [&](Span gap) { return gap.length() >= shortest_gap; });
    }

    /// The histogram of the focus's process or machine, else that of the whole program.
    std::optional<HistogramId> default_histogram(MetricId metric, const FocusNodes& focus) const {
        HistogramKey key{metric};
        NodeId process = focus[root::process];
        while (store_.resources[process].parent >= root::count) process = store_.resources[process].parent;
        key.focus[root::process] = process;
        if (process == root::process) key.focus[root::machine] = focus[root::machine];
        const auto own = store_.find(key);
        return own ? own : store_.find({metric});
    }

    /// Stacks are sampled for as long as processor time is measured.
    std::vector<Span> sampled_spans(const FocusNodes& focus) const {
        const auto cpu = default_histogram(metric::cpu, focus);
        if (!cpu) return {};
        const Span life = store_.resources[focus[root::process]].life;
        std::vector<Span> spans = measured_spans(store_.data(*cpu));
        for (Span& span : spans) span = span.overlap(life.length() > 0 ? past_.overlap(life) : past_);
        std::erase_if(spans, [](Span span) { return span.length() == 0; });
        return spans;
    }

    Marks marks_for(const FocusNodes& focus) const {
        Marks marks = store_.has_sample_times() ? estimated : estimated | total_only;
        for (const MetricId metric : {MetricId{metric::cpu}, selection_.metric})
            if (const auto whole = default_histogram(metric, focus)) marks |= store_.infos()[*whole].marks & partial;
        if (store_.stacks.calls().size() >= CallTree::most_calls) marks |= partial;
        for (const NodeId node : store_.resources.refinement(focus.refinement))
            if (has_unknown_nodes(store_, store_.resources.root_of(node))) marks |= partial;
        if (!store_.has_sample_times() && store_.stacks.times().size() >= CallTree::most_places) marks |= partial;
        for (std::size_t activity = 0; activity <= WIRE_IDLE; ++activity)
            if (contains(activities_, activity) && store_.samples.pool(activity).threshold > 0) marks |= thinned;
        return marks;
    }

    Store& store_;
    const Selection& selection_;
    Missing missing_;
    FocusMatcher matcher_;
    RefinementMatcher further_;
    ActivitySet activities_;
    Span past_;
    boost::unordered_flat_map<FocusNodes, Target> targets_;
};

/// How far off a share of the bucket's amount may be. All of a rate's may lie on either side of the cut. A level is
/// taken to stay between its neighbours.
double doubt_at_edge(const Histogram& histogram, MetricKind kind, int bucket, Nanos inside) {
    const double value = histogram.value(bucket).value_or(0);
    if (kind == MetricKind::rate)
        return std::abs(value) * to_seconds(std::max(inside, histogram.measured(bucket) - inside));
    double step = 0;
    for (const int neighbour : {bucket - 1, bucket + 1})
        step = std::max(step, std::abs(histogram.value(neighbour).value_or(value) - value));
    return step * to_seconds(inside);
}

/// Keeps the buckets within the stretch. Of those at its edges it keeps a share, unless samples can tell better.
/// Returns whether they should.
bool cut_histogram(Store& store, HistogramId id, Span stretch) {
    const Histogram& whole = store.data(id);
    const int first = whole.first_bucket(), last = std::min(whole.last_bucket(), store.bins - 1);
    if (first < 0) return false;
    const HistogramInfo& info = store.infos()[id];
    const Metric& metric = store.metrics[info.metric];
    const bool is_sampled = store.has_sample_times() && (info.marks & estimated) && sampled_metric(store, info);
    const Nanos width = whole.width();
    stretch = stretch.overlap({first * width, (last + 1) * width});

    Histogram cut(metric.kind, metric.scale, width);
    Store::CutError doubt{.was_exact = !(info.marks & estimated)};
    bool has_edges = false;
    if (stretch.length() > 0) {
        const auto head = static_cast<int>(stretch.begin / width), tail = static_cast<int>((stretch.end - 1) / width);
        if (tail - head > 1) cut.assign(whole.slice(head + 1, tail - 1), store.bins);
        for (const int bucket : std::set{head, tail}) {
            const Slice edge = whole.slice(bucket, bucket);
            Nanos inside = 0;
            for (const Span span : edge.measured) inside += span.overlap(stretch).length();
            if (inside == whole.measured(bucket)) {
                cut.assign(edge, store.bins);
                continue;
            }
            has_edges = true;
            if (is_sampled || inside == 0) continue;
            const double value = whole.value(bucket).value_or(0);
            if (metric.kind == MetricKind::distribution) {
                // Single values cannot be shared out, so they go with the greater part of their bucket.
                if (2 * inside >= whole.measured(bucket)) cut.assign(edge, store.bins);
                doubt.bound += value * whole.weight(bucket);
                continue;
            }
            for (const Span span : edge.measured) {
                const Span part = span.overlap(stretch);
                const double amount = metric.kind == MetricKind::level ? value : value * to_seconds(part.length());
                if (part.length() > 0) cut.add(part, std::llround(amount / metric.scale));
            }
            doubt.bound += doubt_at_edge(whole, metric.kind, bucket, inside);
        }
    }
    store.assign(0, id, cut.slice(first, last));
    if (doubt.bound > 0) store.set_cut_error(id, doubt);
    return is_sampled && has_edges;
}

/// From the samples within the store's stretch.
void recount_stacks(Store& store) {
    // Searching the call tree's ordered table for each sample would take most of the time.
    boost::unordered_flat_map<std::pair<NodeId, CallId>, SampledTimes> sums;
    each_sample(store, store.stretch(), [&](NodeId task, CallId call, NodeListId, const SampledTimes& times) {
        sums[{task, call}] += times;
    });
    std::vector<std::pair<NodeId, CallId>> places;
    for (const auto& [place, times] : sums) places.push_back(place);
    std::ranges::sort(places);
    CallTree::Times times;
    for (const auto& place : places)
        times.emplace_hint(times.end(), CallTree::Place{place.first, 0, place.second}, sums[place]);
    store.replace_stack_times(std::move(times));
}

} // namespace

bool has_sampled_past(const Store& store, const Selection& selection) {
    return sampled_metric(store, selection) && selection.function.empty() && selection.typed_focus.empty() &&
           store.stacks.calls().size() > 1 && (store.has_sample_times() || !store.is_limited());
}

void add_sampled_past(Store& store, const Selection& selection) {
    if (!has_sampled_past(store, selection)) return;
    PastFiller(store, selection, PastFiller::Missing::make).fill();
    if (store.ended()) mark_lacking_callers(store);
}

void limit_to_stretch(Store& store, Span stretch) {
    store.set_stretch(stretch);
    std::set<Selection> with_edges;
    for (HistogramId id = 0; id < store.infos().size(); ++id)
        if (store.infos()[id].serial != 0 && cut_histogram(store, id, stretch))
            with_edges.insert(selection_like(store, store.infos()[id]));
    for (const Selection& selection : with_edges) PastFiller(store, selection, PastFiller::Missing::skip).fill();

    recount_stacks(store);
    mark_lacking_callers(store);
    if (!store.has_sample_times())
        store.add_notice("stacks are left out, since the release that made this recording kept no times for them");
    if (store.traces_instructions()) store.add_notice("the tables of instructions and addresses are for the whole run");
}

} // namespace pleat
