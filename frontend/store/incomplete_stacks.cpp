#include "frontend/store/incomplete_stacks.hpp"

#include "common/model/code_hierarchies.hpp"
#include "common/model/not_sampled.hpp"
#include "frontend/store/sampling_errors.hpp"

namespace pleat {
namespace {

constexpr double least_share_of_error = 0.5;
constexpr double least_share_of_time = 0.001;

/// The sampled time of a thread, a process, a host or the whole program.
struct TaskTimes {
    ActivityTimes all{};
    ActivityTimes incomplete{};
    /// The part of that which each procedure or library is known to have.
    std::unordered_map<NodeId, ActivityTimes> known;
};

/// By the node of the Process or the Machine hierarchy. Empty if no stack has that frame for others that it lacks.
std::unordered_map<NodeId, TaskTimes> times_by_task(const Store& store, const char* lacking) {
    const Resources& resources = store.resources;
    const auto stand_in = resources.find(root::procedure, {lacking});
    if (!stand_in) return {};
    const std::vector<CallTree::Call>& calls = store.stacks.calls();
    std::vector<bool> is_incomplete(calls.size());
    for (CallId id = 1; id < calls.size(); ++id)
        is_incomplete[id] = calls[id].procedure == *stand_in || is_incomplete[calls[id].parent];

    std::unordered_map<NodeId, TaskTimes> by_task;
    for (const auto& [place, times] : store.stacks.times()) {
        std::set<NodeId> procedures;
        for (CallId id = is_incomplete[place.call] ? place.call : no_call; id != no_call; id = calls[id].parent)
            procedures.insert({calls[id].procedure, resources[calls[id].procedure].parent});
        const Node& task = resources[place.task];
        std::array<NodeId, 4> owners{place.task, task.parent, task.host, root::process};
        std::ranges::sort(owners);
        for (const NodeId owner : std::span(owners.begin(), std::unique(owners.begin(), owners.end()))) {
            TaskTimes& sums = by_task[owner];
            sums.all += times;
            if (is_incomplete[place.call]) sums.incomplete += times;
            for (const NodeId procedure : procedures) sums.known[procedure] += times;
        }
    }
    return by_task;
}

bool counts_callers(const Resources& resources, const HistogramInfo& info, SampledMetric sampled) {
    if (info.focus.refinement == unrefined) return sampled.inclusive && info.focus[root::procedure] != root::procedure;
    return sampled.inclusive || std::ranges::any_of(resources.refinement(info.focus.refinement), [&](NodeId node) {
               return resources[resources.root_of(node)].name == loop_hierarchy;
           });
}

std::vector<HistogramId> lacking_by(const Store& store, const char* stand_in) {
    const auto by_task = times_by_task(store, stand_in);
    if (by_task.empty()) return {};
    HistogramErrors errors(store);
    std::vector<HistogramId> found;
    for (HistogramId id = 0; id < store.infos().size(); ++id) {
        const HistogramInfo& info = store.infos()[id];
        const auto sampled = info.serial != 0 && info.marks & estimated ? sampled_metric(info.metric) : std::nullopt;
        if (!sampled || !counts_callers(store.resources, info, *sampled)) continue;
        const bool is_of_host =
            info.focus[root::process] == root::process && info.focus[root::machine] != root::machine;
        const auto task = by_task.find(info.focus[is_of_host ? root::machine : root::process]);
        if (task == by_task.end()) continue;
        const TaskTimes& sums = task->second;
        double missing = to_seconds(time_in(sums.incomplete, sampled->activities));
        const auto known = sums.known.find(info.focus[root::procedure]);
        if (known != sums.known.end() && info.focus.refinement == unrefined)
            missing -= to_seconds(time_in(known->second, sampled->activities));
        if (missing > least_share_of_time * to_seconds(time_in(sums.all, sampled->activities)) &&
            missing > least_share_of_error * errors.of_total(id))
            found.push_back(id);
    }
    return found;
}

} // namespace

std::vector<HistogramId> lacking_callers(const Store& store) {
    std::vector<HistogramId> found = lacking_by(store, incomplete_stack);
    for (const HistogramId id : lacking_by(store, unread_frames))
        if (store.resources[store.infos()[id].focus[root::procedure]].code.is_runtime_function()) found.push_back(id);
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
}

void mark_lacking_callers(Store& store) {
    for (const HistogramId id : lacking_callers(store)) store.mark(id, partial);
}

double incomplete_share(const Store& store) {
    const TaskTimes sums = times_by_task(store, incomplete_stack)[root::process];
    const Nanos all = processor_time(sums.all);
    return all > 0 ? to_seconds(processor_time(sums.incomplete)) / to_seconds(all) : 0;
}

} // namespace pleat
