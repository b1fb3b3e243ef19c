#include "frontend/consultant/experiment.hpp"

namespace pleat {
namespace {

constexpr Nanos experiment_time = 300 * millisecond;
/// On a busy host the probes go in late. Some never do.
constexpr Nanos longest_experiment = second;

} // namespace

Experiment::Experiment(Hosts& hosts, std::vector<Selection> selections)
    : hosts_(hosts), selections_(std::move(selections)), start_(now() - hosts.origin) {
    for (const Selection& selection : selections_) {
        requests_.push_back(hosts_.request(selection, true));
        at_start_.push_back(reading(selection));
    }
}

Experiment::~Experiment() {
    for (const RequestId request : requests_) hosts_.release(request);
}

bool Experiment::is_complete() const {
    const Nanos age = hosts_.store.complete() - start_;
    if (hosts_.store.ended() || age >= longest_experiment) return true;
    for (std::size_t index = 0; index < selections_.size(); ++index)
        if (reading(selections_[index]).seconds - at_start_[index].seconds < to_seconds(experiment_time) / 2)
            return false;
    return age >= experiment_time;
}

Experiment::Reading Experiment::reading(const Selection& selection) const {
    const std::vector<HistogramId> ids = hosts_.store.select(selection);
    if (ids.empty()) return {};
    const Histogram& histogram = hosts_.store.data(ids.front());
    return {histogram.total(), to_seconds(histogram.measured())};
}

std::optional<double> Experiment::rate(std::size_t selection) const {
    const auto [total, time] = reading(selections_[selection]);
    const auto [first_total, first_time] = at_start_[selection];
    if (time <= first_time) return std::nullopt;
    return (total - first_total) / (time - first_time);
}

std::optional<double> mean_within(const Store& store, MetricId metric, const Focus& focus, Span span) {
    const std::vector<HistogramId> ids = store.select({metric, focus});
    if (ids.empty()) return std::nullopt;
    const Phase& run = store.phases().front();
    return mean_of_buckets(store.data(ids.front()), run.bucket_at(span.begin), run.bucket_at(span.end - 1));
}

} // namespace pleat
