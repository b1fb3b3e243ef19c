#pragma once

#include "common/model/precision.hpp"
#include "frontend/store/sample_queries.hpp"

// The errors of estimates. The kernel counts a thread's time on a processor, and its time blocked. Samples only share
// each of the two out, so a part's variance is that of a proportion: S p (1 - p), where S is the sum of the squares of
// all the samples' weights. Two more samples' worth is added (Agresti and Coull, 1998), without which the interval
// would be too narrow for a part with few samples, and empty for one with none.
namespace pleat {

/// The weight of a sample where nothing better is known.
constexpr Nanos usual_sample_weight = 10 * millisecond;

/// Of the seconds that `part` has in these activities. `all` is of the same threads, in any stack.
Precision precision_of(const SampledTimes& part, const SampledTimes& all, ActivitySet activities);
/// Half the width of their 95% interval.
double error_of(const SampledTimes& part, const SampledTimes& all, ActivitySet activities);

/// The precision of a store's histograms. It remembers its sums, so it is for a store that does not change meanwhile.
class HistogramErrors {
public:
    /// `stretch` counts from the start of the phase, and takes in whole buckets.
    explicit HistogramErrors(const Store& store, std::size_t phase = 0, std::optional<Span> stretch = {})
        : store_(store), phase_(phase), stretch_(stretch) {}

    Precision precision(HistogramId id);
    /// Of the histogram's total in the whole phase.
    double of_total(HistogramId id) { return precision(id).error(store_.data(id, phase_).total()); }
    double of_mean(HistogramId id);
    /// Of the 0 that a procedure has in the whole program if no sample shows it.
    double of_unseen(MetricId metric);

private:
    /// The samples behind some histograms of one metric.
    struct Sums {
        std::unordered_map<HistogramId, SampledTimes> parts;
        std::map<FocusNodes, SampledTimes> wholes; ///< by the focus without its procedure and refinement
    };
    struct Group {
        int questions = 0;
        Sums sums;
    };

    Sums sum(const Selection& selection, bool from_kept_samples) const;
    Precision from_samples(HistogramId id, ActivitySet activities);
    Precision from_scatter(HistogramId id) const;
    /// In the run's time.
    Span asked() const;
    /// The time that the threads of this focus had, which no sampled total can exceed.
    double seconds_lived(const FocusNodes& tasks);

    const Store& store_;
    std::size_t phase_;
    std::optional<Span> stretch_;
    std::map<std::pair<Selection, bool>, Group> groups_;
    std::optional<SampledTimes> whole_program_;
    std::map<std::pair<NodeId, NodeId>, double> seconds_lived_; ///< by machine and task
};

} // namespace pleat
