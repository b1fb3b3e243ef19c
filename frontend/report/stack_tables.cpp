#include "frontend/report/stack_tables.hpp"

#include "frontend/store/sampling_errors.hpp"

#include <fmt/core.h>
#include <tuple>

namespace pleat {
namespace {

/// Below this share of the processor time, Python is only a helper.
constexpr double least_python_share = 0.02;

template <class Key>
std::vector<std::pair<Key, Nanos>> longest(const std::map<Key, Nanos>& times, std::size_t most) {
    std::vector<std::pair<Key, Nanos>> ranked(times.begin(), times.end());
    std::stable_sort(ranked.begin(), ranked.end(), [](auto& a, auto& b) { return a.second > b.second; });
    ranked.resize(std::min(ranked.size(), most));
    return ranked;
}

/// "recv ← fetch (app.py)".
std::string waiting_place(const Resources& resources, const StackShape& shape, NodeId innermost) {
    const std::optional<NodeId> caller = shape.own.empty() ? shape.library : shape.own.front();
    const std::string from = caller ? " ← " + resources.procedure_label(*caller) : "";
    if (shape.wait == WaitReason::interpreter_lock) return "Python's global interpreter lock" + from;
    if (shape.in_own_code) return resources.procedure_label(innermost);
    if (shape.own.empty()) return resources[innermost].name + from;
    return resources[shape.library_call.value_or(shape.library.value_or(innermost))].name + from;
}

/// The waits of the runtime's own threads, of a parked pool, and of a shell for its children tell nothing.
bool is_standing_by(const Resources& resources, const StackShape& shape, wire_activity activity) {
    if (activity != WIRE_IDLE) return shape.own.empty() && !shape.library;
    return shape.own.empty() || resources[shape.own.front()].code.form == CodeKind::Form::unnamed ||
           shape.wait == WaitReason::condition || (shape.wait == WaitReason::poll && !shape.passes_executable);
}

/// By call. Such a program's polls for its children count as idle, and are no sleeps.
std::map<CallId, Nanos> idle_times_of_launchers(const Store& store, std::size_t phase) {
    std::map<CallId, Nanos> idle;
    for (const auto& [place, times] : store.stacks.times()) {
        if (times[WIRE_IDLE] == 0 || place.task == root::process || (phase != 0 && place.phase != phase)) continue;
        const NodeId parent = store.resources[place.task].parent;
        if (store.resources[parent == root::process ? place.task : parent].role != ProgramRole::ordinary)
            idle[place.call] += times[WIRE_IDLE];
    }
    return idle;
}

const char* wait_name(wire_activity activity) {
    return activity == WIRE_IO_WAIT ? "io_wait" : activity == WIRE_IDLE ? "asleep" : "sync_wait";
}

} // namespace

StackTables::StackTables(const Store& store, std::size_t phase)
    : store_(store), phase_(phase), shapes_(store),
      times_(store.stacks.own_times(store.resources, whole_program, phase)) {
    for (const SampledTimes& times : times_) all_ += times;
}

std::string StackTables::time_text(const SampledTimes& times, ActivitySet activities) const {
    return duration_text(to_seconds(time_in(times, activities)), {error_of(times, all_, activities)});
}

std::optional<NodeId> StackTables::named_caller(NodeId procedure) {
    std::map<NodeId, Nanos> callers;
    for (CallId call = 1; call < times_.size(); ++call) {
        if (store_.stacks[store_.stacks.holder(call)].procedure != procedure || processor_time(times_[call]) == 0)
            continue;
        const StackShape& shape = shapes_[call];
        if (shape.own.empty()) continue;
        const NodeId caller = shape.library_call.value_or(shape.own.front());
        if (store_.resources[caller].code.has_name()) callers[caller] += processor_time(times_[call]);
    }
    if (callers.empty()) return std::nullopt;
    return longest(callers, 1).front().first;
}

std::optional<Table> StackTables::python_functions(std::size_t most_rows) {
    const Resources& resources = store_.resources;
    if (!has_python(store_)) return std::nullopt;

    Nanos all = 0, in_python = 0;
    std::map<NodeId, Nanos> own;
    std::map<NodeId, SampledTimes> own_samples, inclusive;
    std::map<NodeId, std::map<NodeId, Nanos>> callees;
    for (CallId call = 1; call < times_.size(); ++call) {
        const Nanos time = processor_time(times_[call]);
        if (time == 0) continue;
        all += time;
        shapes_.trim();
        const StackShape& shape = shapes_[call];
        const auto function =
            std::find_if(shape.own.begin(), shape.own.end(), [&](NodeId one) { return is_python(resources, one); });
        if (function == shape.own.end()) continue;
        in_python += time;
        for (const NodeId caller : std::set(function, shape.own.end())) inclusive[caller] += times_[call];
        if (shape.is_cut) continue;
        own[*function] += time;
        own_samples[*function] += times_[call];
        if (const auto callee = callee_within(shape, *function)) callees[*function][*callee] += time;
    }
    if (to_seconds(in_python) <= least_python_share * to_seconds(all)) return std::nullopt;

    Table table("rrrn");
    table.add({"share", "cpu", "inclusive", "function"});
    for (const auto& [function, time] : longest(own, most_rows)) {
        std::string label = resources.procedure_label(function);
        for (const auto& [callee, part] : longest(callees[function], 1))
            if (2 * part > time) label += ", mostly in " + resources.procedure_label(callee);
        const double error = error_of(own_samples[function], all_, on_processor);
        table.add({percent_text(to_seconds(time) / to_seconds(all), {error / to_seconds(all), false}),
                   time_text(own_samples[function], on_processor), time_text(inclusive[function], on_processor),
                   label});
    }
    return table;
}

std::optional<Table> StackTables::waits(std::size_t most_rows, Nanos shortest) {
    const Resources& resources = store_.resources;
    std::map<std::pair<std::string, wire_activity>, Nanos> places;
    std::map<std::pair<std::string, wire_activity>, SampledTimes> samples;
    std::map<CallId, Nanos> of_launchers = idle_times_of_launchers(store_, phase_);
    for (CallId call = 1; call < times_.size(); ++call) {
        for (const wire_activity activity : {WIRE_SYNC_WAIT, WIRE_SYNC_SPIN, WIRE_IO_WAIT, WIRE_IDLE}) {
            if (times_[call][activity] == 0) continue;
            shapes_.trim();
            const StackShape& shape = shapes_[call];
            if (is_standing_by(resources, shape, activity)) continue;
            const bool polls_idly = activity == WIRE_IDLE && shape.wait == WaitReason::poll;
            const Nanos time = times_[call][activity] - (polls_idly ? of_launchers[call] : 0);
            const std::pair place(waiting_place(resources, shape, store_.stacks[store_.stacks.holder(call)].procedure),
                                  activity == WIRE_SYNC_SPIN ? WIRE_SYNC_WAIT : activity);
            places[place] += time;
            SampledTimes& sum = samples[place];
            sum[activity] += time;
            sum.squares[activity] += times_[call].squares[activity];
            sum.thinning_variance += times_[call].thinning_variance;
        }
    }
    std::erase_if(places, [&](const auto& place) { return place.second < shortest; });
    if (places.empty()) return std::nullopt;

    Table table("rln");
    table.add({"time", "kind", "call ← caller"});
    for (const auto& [place, time] : longest(places, most_rows))
        table.add(
            {time_text(samples[place], off_processor | 1U << WIRE_SYNC_SPIN), wait_name(place.second), place.first});
    return table;
}

} // namespace pleat
