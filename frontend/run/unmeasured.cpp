#include "frontend/run/unmeasured.hpp"

#include "frontend/process/say.hpp"
#include "frontend/store/selection_checks.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

constexpr std::size_t most_reasons = 20;

std::vector<Selection> unmeasured_selections(const Store& store) {
    std::vector<Selection> found;
    for (const Selection& selection : store.named())
        if (!is_measured(store, selection)) found.push_back(selection);
    return found;
}

void tell_reasons(const Hosts& hosts) {
    const Store& store = hosts.store;
    const std::vector<Selection> selections = unmeasured_selections(store);
    std::set<std::string> told;
    for (const Selection& selection : std::span(selections).first(std::min(selections.size(), most_reasons))) {
        const std::string reason = why_unmeasured(store, selection);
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
        // If the run has ended meanwhile, the final report says it all.
        if (hosts.store.ended() == had_ended) tell_reasons(hosts);
        done();
    });
}

} // namespace pleat
