#include "frontend/run/unmeasured.hpp"

#include "frontend/process/say.hpp"
#include "frontend/store/selection_checks.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

constexpr std::size_t most_reasons = 20;
/// Each takes a search of the debug information.
constexpr std::size_t most_explanations = 3;

/// By the names of functions that were not found.
using Explanations = std::map<std::string, std::string>;

std::vector<Selection> unmeasured_selections(const Store& store) {
    std::vector<Selection> found;
    for (const Selection& selection : store.named())
        if (!is_measured(store, selection)) found.push_back(selection);
    return found;
}

bool is_missing(const Store& store, const Selection& selection) {
    return !selection.function.empty() && !store.resolutions().contains(selection.function) &&
           !is_only_sampled(store, selection);
}

void explain_missing(Hosts& hosts, const Explanations& known, const std::function<void(const Explanations&)>& done) {
    for (const Selection& selection : unmeasured_selections(hosts.store)) {
        if (known.size() == most_explanations) break;
        if (!is_missing(hosts.store, selection) || known.contains(selection.function)) continue;
        return hosts.explain_missing(selection.function, [=, &hosts](const std::string& why) {
            Explanations more = known;
            more[selection.function] = why;
            explain_missing(hosts, more, done);
        });
    }
    done(known);
}

void tell_reasons(const Hosts& hosts, const Explanations& explanations) {
    const Store& store = hosts.store;
    const std::vector<Selection> selections = unmeasured_selections(store);
    std::set<std::string> told;
    for (const Selection& selection : std::span(selections).first(std::min(selections.size(), most_reasons))) {
        std::string reason = why_unmeasured(store, selection);
        if (const auto why = explanations.find(selection.function); why != explanations.end() && !why->second.empty())
            reason += fmt::format("{} {}.", reason.ends_with('?') ? "" : ".", why->second);
        if (reason.empty() || told.contains(reason)) continue;
        told.insert(reason);
        if (store.ended())
            hosts.events.notice(reason);
        else
            say(reason);
    }
    if (selections.size() > most_reasons && store.ended())
        hosts.events.notice(fmt::format("nothing was measured for {} more of the histograms asked for",
                                        selections.size() - most_reasons));
}

} // namespace

void report_unmeasured(Hosts& hosts, std::function<void()> done) {
    if (unmeasured_selections(hosts.store).empty()) return done();
    // A misspelt name is compared with all the procedures, so they must be listed first.
    hosts.list_procedures([&hosts, done = std::move(done), had_ended = hosts.store.ended()] {
        explain_missing(hosts, {}, [&hosts, done, had_ended](const Explanations& explanations) {
            // If the run has ended meanwhile, the final report says it all.
            if (hosts.store.ended() == had_ended) tell_reasons(hosts, explanations);
            done();
        });
    });
}

} // namespace pleat
