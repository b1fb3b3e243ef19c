#pragma once

#include "frontend/hosts/hosts.hpp"

namespace pleat {

/// What a timer adds to a call, for deciding beforehand whether one would cost too much.
constexpr Nanos timer_cost = 25;

/// Probes that are in only for as long as this exists, within the cost limit.
class Experiment {
public:
    Experiment(Hosts& hosts, std::vector<Selection> selections);
    ~Experiment();
    Experiment(const Experiment&) = delete;
    Experiment& operator=(const Experiment&) = delete;

    /// It has had the time that it needs.
    bool is_complete() const;
    /// A selection's mean value since the start; nothing if it could not be measured.
    std::optional<double> rate(std::size_t selection) const;

private:
    struct Reading {
        double total = 0;
        double seconds = 0; ///< in which it was measured
    };

    Reading reading(const Selection& selection) const;

    Hosts& hosts_;
    std::vector<Selection> selections_;
    std::vector<RequestId> requests_;
    std::vector<Reading> at_start_;
    Nanos start_;
};

/// The mean value of a histogram in the buckets that a span touches; nothing if it was not measured there.
std::optional<double> mean_within(const Store& store, MetricId metric, const Focus& focus, Span span);

} // namespace pleat
