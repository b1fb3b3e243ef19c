#include "frontend/feedback/probe_budget.hpp"

#include <algorithm>
#include <utility>

namespace pleat {
namespace {

// What each call costs, in seconds.
constexpr double count_cost = 0.7e-9;
constexpr double thinned_timer_cost = 4 * count_cost;
/// Over a shorter time, a burst of calls says little.
constexpr Nanos shortest_judgement = 100 * millisecond;

class ProbeBudget {
public:
    ProbeBudget(Hosts& hosts, const std::vector<Path>& procedures, double cost_limit)
        : hosts_(hosts), store_(hosts.store), cost_limit_(cost_limit) {
        for (const Path& procedure : procedures)
            for (const MetricId id : {metric::procedure_calls, metric::wall_time}) {
                const Selection selection{id, {.procedure = procedure}};
                probes_.push_back({selection, hosts.request(selection, true)});
            }
    }

    void operator()(DaemonLink&, const from_daemon&) {
        if (store_.ended() || store_.complete() < reviewed_ + shortest_judgement) return;
        reviewed_ = store_.complete();
        for (Probe& probe : probes_) {
            if (probe.request == 0) mark_if_stopped(probe);
            const bool timer = probe.selection.metric == metric::wall_time;
            probe.cost =
                mean({metric::procedure_calls, probe.selection.focus}) * (timer ? thinned_timer_cost : count_cost);
        }
        std::ranges::sort(probes_, {}, [](const Probe& one) {
            return std::pair(one.selection.metric == metric::wall_time, one.cost);
        });
        double left = cost_limit_ * std::max(mean({metric::cpu}), 1.0);
        for (Probe& probe : probes_) {
            if (probe.request == 0) continue;
            if (probe.cost <= left) {
                left -= probe.cost;
                continue;
            }
            hosts_.release(probe.request);
            probe.request = 0;
        }
    }

private:
    struct Probe {
        Selection selection;
        RequestId request = 0; ///< 0 once it is out
        double cost = 0;       ///< in processors
        Nanos measured = -1;   ///< by the last review
    };

    double mean(const Selection& selection) const {
        const std::vector<HistogramId> found = store_.select(selection);
        if (found.empty() || store_.data(found.front()).measured() < shortest_judgement) return 0;
        return store_.data(found.front()).mean();
    }

    /// A probe that was released stays in if the user has asked for it too, so this looks at whether data still comes.
    void mark_if_stopped(Probe& probe) {
        for (const HistogramId id : store_.select(probe.selection)) {
            const Nanos measured = store_.data(id).measured();
            if (measured == probe.measured) store_.mark(id, partial);
            probe.measured = measured;
        }
    }

    Hosts& hosts_;
    Store& store_;
    double cost_limit_;
    std::vector<Probe> probes_;
    Nanos reviewed_ = 0;
};

} // namespace

void probe_within_limit(Hosts& hosts, const std::vector<Path>& procedures, double cost_limit) {
    if (!procedures.empty()) hosts.on_message(ProbeBudget(hosts, procedures, cost_limit));
}

} // namespace pleat
