#include "frontend/store/sampling_errors.hpp"

namespace pleat {
namespace {

constexpr double added_samples = 2;
/// After so many questions about histograms of one kind, all of them are summed in one pass.
constexpr int questions_answered_singly = 4;
constexpr double square_second = static_cast<double>(second) * second;

double squares_in(const SampledTimes& times, ActivitySet activities) {
    double squares = 0;
    for (std::size_t activity = 0; activity < times.size(); ++activity)
        if (contains(activities, activity)) squares += times.squares[activity];
    return squares / square_second;
}

double least_variance_for(double weight) { return added_samples * weight * weight; }

} // namespace

Precision precision_of(const SampledTimes& part, const SampledTimes& all, ActivitySet activities) {
    const double time = to_seconds(time_in(part, activities));
    double variance = time > 0 ? part.thinning_variance / square_second : 0;
    double weight = 0;
    for (const ActivitySet counted : {on_processor, off_processor}) {
        if ((counted & activities) == 0) continue;
        const double own = squares_in(part, counted & activities), whole = squares_in(all, counted);
        double spread = whole > own ? own * (1 - own / whole) : 0;
        // The part may by chance lack the few heavy samples, so its share of the time counts too. Blocked time has no
        // such share, since most of it needs no samples.
        if (counted == on_processor && processor_time(all) > 0) {
            const double share = to_seconds(time_in(part, counted & activities)) / to_seconds(processor_time(all));
            spread = std::max(spread, whole * share * (1 - share));
        }
        variance += spread;
        if (whole > 0) weight = std::max(weight, whole / std::max(to_seconds(time_in(all, counted)), 1e-9));
        // A long rest is known exactly, and says nothing of how short a wait can escape.
        if (whole == 0 || counted == off_processor) weight = std::max(weight, to_seconds(usual_sample_weight));
    }
    Precision precision{time > 0 ? variance / time : weight, least_variance_for(weight)};
    if (activities == on_processor && all.thinning_variance == 0 && processor_time(all) > 0)
        precision.largest_total = to_seconds(processor_time(all));
    return precision;
}

double error_of(const SampledTimes& part, const SampledTimes& all, ActivitySet activities) {
    return precision_of(part, all, activities).error(to_seconds(time_in(part, activities)));
}

Precision HistogramErrors::precision(HistogramId id) {
    const HistogramInfo& info = store_.infos()[id];
    if (!(info.marks & estimated)) return {};
    const std::optional<Store::CutError> cut = store_.cut_error(id);
    Precision precision;
    if (!cut || !cut->was_exact) {
        const auto sampled = sampled_metric(store_, info);
        precision = sampled ? from_samples(id, sampled->activities) : from_scatter(id);
    }
    if (cut) precision.least_variance += std::pow(cut->bound / Precision::deviations, 2);
    if (sampled_metric(info.metric))
        precision.largest_total = std::min(precision.largest_total, seconds_lived(info.focus));
    return precision;
}

double HistogramErrors::of_mean(HistogramId id) {
    const double weight = store_.data(id, phase_).weight();
    return weight > 0 ? of_total(id) / weight : 0;
}

double HistogramErrors::of_unseen(MetricId metric) {
    const auto sampled = sampled_metric(metric);
    if (!sampled) return 0;
    if (!whole_program_) whole_program_ = sum({metric::cpu}, false).wholes[whole_program];
    return error_of({}, *whole_program_, sampled->activities);
}

HistogramErrors::Sums HistogramErrors::sum(const Selection& selection, bool from_kept_samples) const {
    Sums sums;
    for (const HistogramId id : store_.select(selection)) sums.parts[id] = {};
    const ActivitySet activities = sampled_metric(selection.metric).value_or(SampledMetric{}).activities;
    FocusMatcher matcher(store_, selection);
    RefinementMatcher further(store_, selection.focus.further);
    const auto add = [&](NodeId task, CallId call, NodeListId nodes, const SampledTimes& times) {
        const std::optional<FocusNodes>& focus = matcher.focus_of(task);
        if (!focus) return;
        sums.wholes[*focus] += times;
        if (time_in(times, activities) == 0) return;
        HistogramKey key{selection.metric, *focus};
        matcher.each_procedure(call, [&](NodeId procedure) {
            key.focus[root::procedure] = procedure;
            for (const RefinementId refinement : further.refinements(nodes)) {
                key.focus.refinement = refinement;
                if (const auto id = store_.find(key)) sums.parts[*id] += times;
            }
        });
    };
    if (from_kept_samples) {
        each_sample(store_, asked(), add);
    } else {
        for (const auto& [place, times] : store_.stacks.times())
            if (phase_ == 0 || place.phase == phase_) add(place.task, place.call, no_nodes, times);
    }
    return sums;
}

Precision HistogramErrors::from_samples(HistogramId id, ActivitySet activities) {
    const HistogramInfo& info = store_.infos()[id];
    const bool is_thinned = (info.marks & thinned) != 0;
    const bool is_refined = info.focus.refinement != unrefined;
    const bool from_kept_samples = store_.has_sample_times() && (stretch_ || is_thinned || is_refined);
    const Selection alike = selection_like(store_, info);
    Group& group = groups_[{alike, from_kept_samples}];
    if (!group.sums.parts.contains(id)) {
        const bool singly = ++group.questions <= questions_answered_singly;
        group.sums =
            sum(singly ? Selection{info.metric, store_.resources.focus(info.focus)} : alike, from_kept_samples);
    }
    FocusNodes tasks = info.focus;
    tasks[root::procedure] = root::procedure;
    tasks.refinement = unrefined;
    SampledTimes part = group.sums.parts[id];
    // A histogram that the daemons have fed rests on all samples, and those that are kept only tell their weights.
    if (!is_thinned) part.thinning_variance = 0;
    Precision precision = precision_of(part, group.sums.wholes[tasks], activities);
    for (std::size_t activity = 0; is_thinned && activity <= WIRE_IDLE; ++activity) {
        if (!contains(activities, activity)) continue;
        const double threshold = store_.samples.pool(activity).threshold / second;
        precision.least_variance = std::max(precision.least_variance, least_variance_for(threshold));
        precision.largest_total = INFINITY;
    }
    return precision;
}

Span HistogramErrors::asked() const {
    const Span phase = store_.phases()[phase_].span;
    return (stretch_ ? Span{phase.begin + stretch_->begin, phase.begin + stretch_->end} : phase).overlap(phase);
}

double HistogramErrors::seconds_lived(const FocusNodes& tasks) {
    const auto [known, is_new] = seconds_lived_.try_emplace({tasks[root::machine], tasks[root::process]});
    if (!is_new) return known->second;
    const Span span = asked().overlap(store_.stretch());
    const auto add = [&](const auto& self, NodeId id) -> void {
        const Node& task = store_.resources[id];
        if (id != root::process && tasks[root::machine] != root::machine && task.host != tasks[root::machine]) return;
        for (const auto& [name, child] : task.children) self(self, child);
        if (!task.children.empty()) return;
        // An entry for merged tasks, or a process whose threads are not known, stands for any number of threads.
        const bool is_one_thread = task.parent != root::process && task.system_id != 0 && task.life.length() > 0;
        known->second += is_one_thread ? to_seconds(task.life.overlap(span).length()) : INFINITY;
    };
    add(add, tasks[root::process]);
    return known->second;
}

// For an estimate that does not come from stacks. Whatever differs between neighbouring buckets is taken for noise (von
// Neumann's successive differences), which errs on the wide side.
Precision HistogramErrors::from_scatter(HistogramId id) const {
    const Histogram& histogram = store_.data(id, phase_);
    const int first = std::max(histogram.first_bucket(), 0);
    double differences = 0, size = 0, seconds = 0, pairs = 0;
    std::optional<std::pair<double, double>> earlier;
    for (int bucket = first; const double value : histogram.values(first, histogram.last_bucket())) {
        const double time = histogram.weight(bucket++);
        if (time == 0) continue;
        if (earlier) {
            differences += std::pow(value - earlier->first, 2) / (1 / time + 1 / earlier->second);
            ++pairs;
        }
        earlier = {value, time};
        size += std::abs(value) * time;
        seconds += time;
    }
    if (size == 0) return {};
    constexpr double fewest_pairs = 2;
    if (pairs < fewest_pairs) return {size / std::pow(Precision::deviations, 2)};
    // Student's t over the normal quantile, roughly, for a variance that is itself estimated from few.
    const double widening = 1 + 2.5 / pairs;
    return {differences / pairs * seconds * widening * widening / size};
}

} // namespace pleat
