#include "frontend/consultant/prober.hpp"

#include "common/error.hpp"
#include "frontend/store/selection_checks.hpp"

#include <utility>

namespace pleat {
namespace {

using Stage = Inquiry::Stage;

constexpr std::size_t most_tried_procedures = 8;

bool is_measurable(const MetricCatalog& metrics, const Selection& selection) try {
    check_measurable(metrics, selection, false);
    return true;
} catch (const Error&) {
    return false;
}

} // namespace

bool Prober::may_probe(NodeId procedure) const {
    return can_be_probed(store_.resources, procedure) && !settings_.avoided.contains(store_.resources.path(procedure));
}

void Prober::begin(Inquiry& inquiry, const std::vector<NodeId>& busiest) {
    const Suspect& suspect = inquiry.suspect;
    const Focus place{.procedure = suspect.focus.procedure};
    inquiry.stage = Stage::probed;
    if (suspect.hypothesis >= hypothesis::built_in && place.procedure.empty()) return narrow(inquiry, busiest);
    if (!may_probe(suspect.procedure) || suspect.hypothesis == hypothesis::imbalance) return;
    if (shapes_[suspect.stack].transfers)
        start(inquiry, Stage::sizing, {{metric::io_ops, place}, {metric::io_bytes, place}});
    else
        start(inquiry, Stage::counting, {{metric::procedure_calls, place}});
}

/// Measures a user's own hypothesis in each of the busiest procedures.
void Prober::narrow(Inquiry& inquiry, const std::vector<NodeId>& busiest) {
    const Selection& whole = settings_.hypotheses[inquiry.suspect.hypothesis].measured;
    std::vector<Selection> selections;
    for (const NodeId procedure : busiest) {
        Selection narrower = whole;
        narrower.focus.procedure = store_.resources.path(procedure);
        if (inquiry.tried.size() == most_tried_procedures || !is_measurable(store_.metrics, narrower)) break;
        if (!may_probe(procedure)) continue;
        inquiry.tried.push_back(procedure);
        selections.push_back(narrower);
    }
    // The whole is measured beside them, since its rate may have changed since the verdict.
    selections.push_back(whole);
    start(inquiry, Stage::narrowing, std::move(selections));
}

void Prober::start(Inquiry& inquiry, Stage stage, std::vector<Selection> selections) {
    if (store_.ended()) return;
    inquiry.stage = stage;
    inquiry.experiment = std::make_unique<Experiment>(hosts_, std::move(selections));
    stops_.push_back(store_.complete());
}

/// A procedure that was entered before its probes went in shows nothing, which says nothing against it.
void Prober::advance(Inquiry& inquiry) {
    if (!inquiry.experiment || !inquiry.experiment->is_ripe()) return;
    const std::unique_ptr<Experiment> experiment = std::move(inquiry.experiment);
    stops_.push_back(store_.complete());
    const Stage stage = std::exchange(inquiry.stage, Stage::probed);
    if (stage == Stage::narrowing) {
        // The last to have most of it is the one with the least time, and so the deepest.
        for (std::size_t index = 0; index < inquiry.tried.size(); ++index)
            if (experiment->rate(index) > experiment->rate(inquiry.tried.size()).value_or(inquiry.value) / 2)
                inquiry.suspect.focus.procedure = store_.resources.path(inquiry.tried[index]);
        return;
    }
    const double rate = experiment->rate(0).value_or(0);
    if (rate <= 0) return;
    if (stage == Stage::sizing) {
        inquiry.probed_transfers = {rate, experiment->rate(1).value_or(0) / rate};
        return;
    }
    inquiry.calls_per_second = rate;
    if (stage == Stage::timing) {
        if (experiment->rate(1) > 0) inquiry.seconds_per_call = *experiment->rate(1) / rate;
    } else if (rate * to_seconds(timer_cost) < cost_limit_ / 2) {
        const Focus place{.procedure = inquiry.suspect.focus.procedure};
        start(inquiry, Stage::timing, {{metric::procedure_calls, place}, {metric::wall_time, place}});
    }
}

std::size_t Prober::stops_since(Nanos time) {
    std::erase_if(stops_, [&](Nanos stop) { return stop < time; });
    return stops_.size();
}

} // namespace pleat
