#include "platforms/linux/probes/plan.hpp"

namespace pleat {
namespace {

/// So many take about a quarter of a millisecond to make.
constexpr std::size_t batch_size = 32;

/// A second mapping may hold only a part of its file.
bool is_mapped(const LoadedModule& loaded, const Function& function) {
    return loaded.bias + function.address - loaded.begin < loaded.end - loaded.begin;
}

} // namespace

Plan::Use& Plan::change(Spot spot) {
    if (is_mapped(modules_.at(spot.module).loaded, *spot.function)) dirty_.insert(spot);
    return uses_[spot];
}

Plan::Use& Plan::change_first(Spot spot) {
    if (is_mapped(modules_.at(spot.module).loaded, *spot.function)) urgent_.insert(spot);
    return change(spot);
}

void Plan::redo(Spot spot) {
    if (uses_.contains(spot)) change(spot);
}

void Plan::analyse_changes() {
    for (const Spot spot : dirty_) {
        yield_if_due();
        x86::Planner::analyse_ahead(*modules_.at(spot.module).map, *spot.function);
    }
}

std::vector<Patcher::Change> Plan::take_changes(Address routines) {
    std::set<Spot> batch;
    const auto take = [&](Spot spot) {
        urgent_.erase(spot);
        batch.insert(dirty_.extract(spot));
    };
    while (batch.size() < batch_size && changed()) {
        const Spot spot = has_urgent_changes() ? *urgent_.begin() : *dirty_.begin();
        take(spot);
        if (const Use& use = uses_.at(spot); use.ending.empty() && !use.followed) continue;
        for (const Function* const user : modules_.at(spot.module).map->frame_users(*spot.function))
            take({spot.module, user});
    }
    std::vector<Patcher::Change> changes;
    changes.reserve(batch.size());
    for (const Spot spot : batch) changes.push_back({spot, hooks(spot, uses_.at(spot), routines)});
    return changes;
}

std::set<Gauge::Key> Plan::gauges_at(Spot spot) const {
    std::set<Gauge::Key> keys;
    const auto use = uses_.find(spot);
    if (use == uses_.end()) return keys;
    for (const Probe::Key& key : use->second.starting) keys.insert(key.gauge);
    for (const auto& [key, count] : use->second.ending) keys.insert(key.gauge);
    return keys;
}

std::set<Gauge::Key> Plan::gauges_without_probes() const {
    std::set<Gauge::Key> keys;
    for (const Spot spot : dirty_) {
        yield_if_due();
        keys.merge(gauges_at(spot));
    }
    return keys;
}

} // namespace pleat
