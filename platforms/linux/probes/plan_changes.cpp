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
    Use& use = uses_[spot];
    use.stage = Use::Stage::planned;
    return use;
}

Plan::Use& Plan::change_first(Spot spot) {
    if (is_mapped(modules_.at(spot.module).loaded, *spot.function)) urgent_.insert(spot);
    return change(spot);
}

void Plan::clear() {
    clear_gradually(dirty_);
    clear_gradually(uses_);
    clear_gradually(probes_);
    accumulators_.clear();
}

void Plan::redo(Spot spot) {
    if (uses_.contains(spot)) change(spot);
}

void Plan::analyse_changes() {
    for (const Spot spot : dirty_) {
        yield_if_due();
        arch::LayoutBuilder::analyse_ahead(*modules_.at(spot.module).map, *spot.function);
    }
}

/// They stay among the changes. Those that have code at their entries are passed over, as they would miss calls.
std::vector<Patcher::Change> Plan::take_exits(std::span<const Spot> spots, Address routines) {
    std::vector<Patcher::Change> changes;
    for (const Spot spot : spots) {
        Use& use = uses_.at(spot);
        if (use.has_entry || changes.size() == batch_size) continue;
        use.stage = Use::Stage::own_exits_in;
        changes.push_back({spot, hooks(spot, use, routines)});
        changes.back().hooks.entry.clear();
    }
    return changes;
}

std::vector<Patcher::Change> Plan::take_changes(Address routines) {
    std::set<Spot> batch;
    const auto take = [&](Spot spot) {
        urgent_.erase(spot);
        batch.insert(dirty_.extract(spot));
    };
    while (batch.size() < batch_size && changed()) {
        const Spot spot = has_urgent_changes() ? *urgent_.begin() : *dirty_.begin();
        std::vector<Spot> with_exits, without_exits;
        if (const Use& use = uses_.at(spot);
            use.stage != Use::Stage::all_exits_in && !use.starting.empty() && !use.ending.empty())
            for (const Function* const function : modules_.at(spot.module).map->frame_users(*spot.function))
                if (const Spot user{spot.module, function}; dirty_.contains(user))
                    (uses_.at(user).stage == Use::Stage::planned ? without_exits : with_exits).push_back(user);
        if (without_exits.size() > batch_size) {
            if (!batch.empty()) break;
            if (auto exits = take_exits(without_exits, routines); !exits.empty()) return exits;
        }
        for (const Spot user : with_exits) uses_.at(user).stage = Use::Stage::all_exits_in;
        for (const Spot user : without_exits) take(user);
        take(spot);
    }
    std::vector<Patcher::Change> changes;
    changes.reserve(batch.size());
    for (const Spot spot : batch) {
        Use& use = uses_.at(spot);
        changes.push_back({spot, hooks(spot, use, routines)});
        use.has_entry = !changes.back().hooks.entry.empty();
    }
    return changes;
}

std::set<Accumulator::Key> Plan::accumulators_at(Spot spot) const {
    std::set<Accumulator::Key> keys;
    const auto use = uses_.find(spot);
    if (use == uses_.end()) return keys;
    for (const Probe::Key& key : use->second.starting) keys.insert(key.accumulator);
    for (const auto& [key, count] : use->second.ending) keys.insert(key.accumulator);
    return keys;
}

std::set<Accumulator::Key> Plan::accumulators_without_probes() const {
    std::set<Accumulator::Key> keys;
    for (const Spot spot : dirty_) {
        yield_if_due();
        keys.merge(accumulators_at(spot));
    }
    return keys;
}

} // namespace pleat
