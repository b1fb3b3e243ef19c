#include "frontend/consultant/experiment_runner.hpp"

#include "common/error.hpp"
#include "frontend/store/selection_checks.hpp"

#include <utility>

namespace pleat {
namespace {

using Stage = SearchNode::Stage;

constexpr std::size_t most_tried_procedures = 8;

bool is_measurable(const MetricCatalog& metrics, const Selection& selection) try {
    check_measurable(metrics, selection, false);
    return true;
} catch (const Error&) {
    return false;
}

} // namespace

bool ExperimentRunner::may_probe(NodeId procedure) const {
    return can_be_probed(store_.resources, procedure) && !settings_.avoided.contains(store_.resources.path(procedure));
}

void ExperimentRunner::begin(SearchNode& node, const std::vector<NodeId>& busiest) {
    const Suspect& suspect = node.suspect;
    const Focus place{.procedure = suspect.focus.procedure};
    node.stage = Stage::probed;
    if (suspect.hypothesis >= hypothesis::built_in && place.procedure.empty()) return narrow(node, busiest);
    if (!may_probe(suspect.procedure) || suspect.hypothesis == hypothesis::imbalance) return;
    if (shapes_[suspect.stack].transfers)
        start(node, Stage::sizing, {{metric::io_ops, place}, {metric::io_bytes, place}});
    else
        start(node, Stage::counting, {{metric::procedure_calls, place}});
}

/// Measures a user's own hypothesis in each of the busiest procedures.
void ExperimentRunner::narrow(SearchNode& node, const std::vector<NodeId>& busiest) {
    const Selection& whole = settings_.hypotheses[node.suspect.hypothesis].measured;
    std::vector<Selection> selections;
    for (const NodeId procedure : busiest) {
        Selection narrower = whole;
        narrower.focus.procedure = store_.resources.path(procedure);
        if (node.tried.size() == most_tried_procedures || !is_measurable(store_.metrics, narrower)) break;
        if (!may_probe(procedure)) continue;
        node.tried.push_back(procedure);
        selections.push_back(narrower);
    }
    // The whole is measured beside them, since its rate may have changed since the verdict.
    selections.push_back(whole);
    start(node, Stage::narrowing, std::move(selections));
}

void ExperimentRunner::start(SearchNode& node, Stage stage, std::vector<Selection> selections) {
    if (store_.ended()) return;
    node.stage = stage;
    node.experiment = std::make_unique<Experiment>(hosts_, std::move(selections));
    stops_.push_back(store_.complete());
}

/// A procedure that was entered before its probes went in shows no calls. That does not refute its hypothesis.
void ExperimentRunner::advance(SearchNode& node) {
    if (!node.experiment || !node.experiment->is_complete()) return;
    const std::unique_ptr<Experiment> experiment = std::move(node.experiment);
    stops_.push_back(store_.complete());
    const Stage stage = node.stage;
    node.stage = Stage::probed;
    if (stage == Stage::narrowing) {
        // The last to have most of it is the one with the least time, and so the deepest.
        for (std::size_t index = 0; index < node.tried.size(); ++index)
            if (experiment->rate(index) > experiment->rate(node.tried.size()).value_or(node.value) / 2)
                node.suspect.focus.procedure = store_.resources.path(node.tried[index]);
        return;
    }
    const double rate = experiment->rate(0).value_or(0);
    if (rate <= 0) return;
    if (stage == Stage::sizing) {
        node.probed_transfers = {rate, experiment->rate(1).value_or(0) / rate};
        return;
    }
    node.calls_per_second = rate;
    if (stage == Stage::timing) {
        if (experiment->rate(1) > 0) node.seconds_per_call = *experiment->rate(1) / rate;
    } else if (rate * to_seconds(timer_cost) < cost_limit_ / 2) {
        const Focus place{.procedure = node.suspect.focus.procedure};
        start(node, Stage::timing, {{metric::procedure_calls, place}, {metric::wall_time, place}});
    }
}

std::size_t ExperimentRunner::stops_since(Nanos time) {
    std::erase_if(stops_, [&](Nanos stop) { return stop < time; });
    return stops_.size();
}

} // namespace pleat
