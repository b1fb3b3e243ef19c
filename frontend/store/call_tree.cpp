#include "frontend/store/call_tree.hpp"

#include "common/model/not_sampled.hpp"

namespace pleat {
namespace {

std::uint64_t key_of(CallId caller, NodeId procedure) { return std::uint64_t{caller} << 32 | procedure; }

} // namespace

CallId CallTree::stack(std::span<const NodeId> procedures, Resources& resources) {
    CallId call = no_call;
    for (const NodeId procedure : procedures) {
        if (calls_.size() >= most_calls && !callees_.contains(key_of(call, procedure)))
            return cut_below(call, resources);
        call = callee(call, procedure & ~inlined_bit, (procedure & inlined_bit) != 0);
    }
    return call;
}

// Each call has at most one stand-in below it, so the tree stays bounded.
CallId CallTree::cut_below(CallId caller, Resources& resources) {
    const NodeId cut = resources.child(root::procedure, more_calls);
    resources[cut].code.form = CodeKind::Form::stand_in;
    return calls_[caller].procedure == cut ? caller : callee(caller, cut);
}

CallId CallTree::callee(CallId caller, NodeId procedure, bool inlined) {
    const std::uint64_t key = key_of(caller, inlined ? procedure | inlined_bit : procedure);
    const auto [entry, added] = callees_.try_emplace(key, static_cast<CallId>(calls_.size()));
    if (added) calls_.push_back({caller, procedure, inlined});
    return entry->second;
}

CallId CallTree::holder(CallId id) const {
    while (calls_[id].inlined && calls_[id].parent != no_call) id = calls_[id].parent;
    return id;
}

std::vector<CallId> CallTree::first_alike() const {
    std::vector<CallId> first(calls_.size());
    std::unordered_map<std::uint64_t, CallId> seen;
    for (CallId id = 1; id < calls_.size(); ++id)
        first[id] = seen.try_emplace(key_of(first[calls_[id].parent], calls_[id].procedure), id).first->second;
    return first;
}

std::vector<NodeId> CallTree::frames(CallId id) const {
    std::vector<NodeId> procedures;
    for (; id != no_call; id = calls_[id].parent) procedures.push_back(calls_[id].procedure);
    std::reverse(procedures.begin(), procedures.end());
    return procedures;
}

CallTree::Place CallTree::with_room(Place place, Resources& resources) {
    const auto lacks_room = [&](std::size_t most) { return times_.size() >= most && !times_.contains(place); };
    if (lacks_room(most_places)) place.task = root::process;
    if (lacks_room(most_places + most_calls)) place.call = cut_below(no_call, resources);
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

std::vector<SampledTimes> CallTree::own_times(const Resources& resources, const FocusNodes& focus,
                                              std::size_t phase) const {
    std::vector<bool> passes(calls_.size(), focus[root::procedure] == root::procedure);
    for (CallId id = 1; id < calls_.size(); ++id)
        passes[id] = passes[calls_[id].parent] || resources.within(calls_[id].procedure, focus[root::procedure]);

    std::vector<SampledTimes> own(calls_.size());
    for (const auto& [place, times] : times_)
        if (passes[place.call] && (phase == 0 || place.phase == phase) &&
            resources.within(place.task, focus[root::process]) &&
            resources.within(resources[place.task].host, focus[root::machine]))
            own[place.call] += times;
    return own;
}

} // namespace pleat
