#include "frontend/store/call_tree.hpp"

namespace pleat {

CallId CallTree::callee(CallId caller, NodeId procedure) {
    const std::uint64_t key = std::uint64_t{caller} << 32 | procedure;
    if (const auto found = callees_.find(key); found != callees_.end()) return found->second;
    if (calls_.size() >= most_calls) return caller;
    calls_.push_back({caller, procedure});
    return callees_[key] = static_cast<CallId>(calls_.size() - 1);
}

std::vector<NodeId> CallTree::frames(CallId id) const {
    std::vector<NodeId> procedures;
    for (; id != no_call; id = calls_[id].parent) procedures.push_back(calls_[id].procedure);
    std::reverse(procedures.begin(), procedures.end());
    return procedures;
}

CallTree::Place CallTree::add(Place place, const ActivityTimes& times) {
    const auto lacks_room = [&](std::size_t most) { return times_.size() >= most && !times_.contains(place); };
    if (lacks_room(most_places)) place.task = root::process;
    while (lacks_room(most_places + most_calls) && calls_[place.call].parent != no_call)
        place.call = calls_[place.call].parent;
    times_[place] += times;
    return place;
}

std::vector<CallTree::Place> CallTree::places_of(NodeId task) const {
    std::vector<Place> places;
    for (auto at = times_.lower_bound({task}); at != times_.end() && at->first.task == task; ++at)
        places.push_back(at->first);
    return places;
}

void CallTree::merge_task(NodeId from, NodeId into) {
    for (const Place& place : places_of(from))
        times_[{into, place.phase, place.call}] += times_.extract(place).mapped();
}

std::vector<ActivityTimes> CallTree::own_times(const Resources& resources, const FocusNodes& focus,
                                               std::size_t phase) const {
    std::vector<bool> passes(calls_.size(), focus[root::procedure] == root::procedure);
    for (CallId id = 1; id < calls_.size(); ++id)
        passes[id] = passes[calls_[id].parent] || resources.within(calls_[id].procedure, focus[root::procedure]);

    std::vector<ActivityTimes> own(calls_.size());
    for (const auto& [place, times] : times_)
        if (passes[place.call] && (phase == 0 || place.phase == phase) &&
            resources.within(place.task, focus[root::process]) &&
            resources.within(resources[place.task].host, focus[root::machine]))
            own[place.call] += times;
    return own;
}

} // namespace pleat
