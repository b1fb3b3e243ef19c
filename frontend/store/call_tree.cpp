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

NodeId CallTree::add(NodeId task, CallId call, const ActivityTimes& times) {
    if (pairs_ >= most_pairs && !tasks_[task].contains(call)) task = root::process;
    put(task, call, times);
    return task;
}

void CallTree::put(NodeId task, CallId call, const ActivityTimes& times) {
    const auto [place, added] = tasks_[task].try_emplace(call);
    pairs_ += added;
    place->second += times;
}

void CallTree::merge_task(NodeId from, NodeId into) {
    const auto merged = tasks_.extract(from);
    if (!merged) return;
    pairs_ -= merged.mapped().size();
    for (const auto& [call, times] : merged.mapped()) put(into, call, times);
}

std::vector<ActivityTimes> CallTree::own_times(const Resources& resources, const FocusNodes& focus) const {
    std::vector<bool> passes(calls_.size(), focus[root::procedure] == root::procedure);
    for (CallId id = 1; id < calls_.size(); ++id)
        passes[id] = passes[calls_[id].parent] || resources.within(calls_[id].procedure, focus[root::procedure]);

    std::vector<ActivityTimes> own(calls_.size());
    for (const auto& [task, stacks] : tasks_) {
        if (!resources.within(task, focus[root::process])) continue;
        if (!resources.within(resources[task].host, focus[root::machine])) continue;
        for (const auto& [call, times] : stacks)
            if (passes[call]) own[call] += times;
    }
    return own;
}

} // namespace pleat
