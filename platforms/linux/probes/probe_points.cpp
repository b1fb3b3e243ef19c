#include "platforms/linux/probes/probe_points.hpp"

#include "platforms/arch/layout.hpp"
#include "platforms/linux/probes/selection.hpp"

#include <algorithm>

namespace pleat {
namespace {

/// So many take about a quarter of a millisecond to make.
constexpr std::size_t batch_size = 32;

/// A second mapping may hold only a part of its file.
bool is_mapped(const LoadedModule& loaded, const Function& function) {
    return loaded.bias + function.address - loaded.begin < loaded.end - loaded.begin;
}

} // namespace

void ProbePoints::add_module(const LoadedModule& loaded, std::shared_ptr<arch::CodeMap> map) {
    modules_[loaded.begin] = {loaded, std::move(map)};
}

void ProbePoints::forget_module(Address begin) {
    for (std::set<FunctionInstance>* const instances : {&changed_, &urgent_})
        instances->erase(instances->lower_bound({begin}), instances->lower_bound({begin + 1}));
    for (auto points = functions_.lower_bound({begin}); points != functions_.end() && points->first.module == begin;
         yield_if_due())
        points = functions_.erase(points);
    std::erase_if(followed_, [&](const auto& target) { return target.second.module == begin; });
    forgotten_ = true;
    modules_.erase(begin);
}

bool ProbePoints::has_modules_of(const AddressSpace& space) const {
    return std::ranges::equal(space.modules(), modules_, [](const LoadedModule& present, const auto& planned) {
        return present.is_same_as(planned.second.loaded);
    });
}

bool ProbePoints::can_change(const AddressSpace& space) const {
    return std::ranges::all_of(modules_, [&](const auto& planned) {
        const auto first_change = changed_.lower_bound({planned.first});
        if (first_change == changed_.end() || first_change->module != planned.first) return true;
        const LoadedModule* const present = space.module_at(planned.first);
        return present && present->is_same_as(planned.second.loaded);
    });
}

const FunctionPoints* ProbePoints::find(FunctionInstance instance) const {
    const auto found = functions_.find(instance);
    return found == functions_.end() ? nullptr : &found->second;
}

void ProbePoints::clear() {
    clear_gradually(changed_);
    clear_gradually(functions_);
}

const char* ProbePoints::obstacle(const Probe& probe, FunctionInstance instance) const {
    arch::CodeMap& map = *modules_.at(instance.module).map;
    const auto known = [&](const Function* function, const char* FunctionPoints::*problem) {
        const FunctionPoints* const points = find({instance.module, function});
        return points ? points->*problem : nullptr;
    };
    if (const char* const reason = map.code(*instance.function).entry_problem) return reason;
    if (const char* const reason = known(instance.function, &FunctionPoints::no_entry)) return reason;
    if (map.is_go() && !probe.entry.empty() && !probe.needs_exits()) return "Go passes arguments in other registers";
    if (!probe.needs_exits()) return nullptr;
    if (starts_within_frame(map, *instance.function)) return "it is not called, and has no frame of its own";
    for (const Function* const user : map.frame_users(*instance.function)) {
        const char* const reason =
            map.code(*user).exit_problem ? map.code(*user).exit_problem : known(user, &FunctionPoints::no_exit);
        if (reason) return user == instance.function ? reason : "it jumps to a function whose exits cannot be probed";
    }
    return nullptr;
}

void ProbePoints::attach(ProbeKey key, const Probe& probe, FunctionInstance instance) {
    change(instance).starting.push_back(key);
    if (probe.needs_exits()) count_exits(key, probe, instance, 1);
}

void ProbePoints::detach(ProbeKey key, const Probe& probe, FunctionInstance instance) {
    std::erase(change(instance).starting, key);
    if (probe.needs_exits()) count_exits(key, probe, instance, -1);
}

void ProbePoints::count_exits(ProbeKey key, const Probe& probe, FunctionInstance instance, int step) {
    for (const Function* const user : module(instance.module).map->frame_users(*instance.function)) {
        std::map<ProbeKey, int>& ending = functions_[{instance.module, user}].ending;
        const bool had_exits = !ending.empty();
        int& frames = ending[key];
        frames += step;
        if (frames == 0) ending.erase(key);
        // One piece of code stops all timers, so another timer alone changes nothing.
        if (!had_exits || ending.empty() || !probe.exit.empty()) change({instance.module, user});
    }
}

void ProbePoints::add_all_functions(Address module) {
    arch::CodeMap& map = *modules_.at(module).map;
    for (const Function& function : map.module().functions()) {
        if (function.role == Function::Role::stub) continue;
        yield_if_due();
        FunctionPoints& points = change({module, &function});
        if (!points.no_entry) points.no_entry = map.code(function).entry_problem;
        if (!points.no_exit) points.no_exit = map.code(function).exit_problem;
    }
}

std::size_t ProbePoints::functions_without_probes(const Module& module) const {
    return static_cast<std::size_t>(std::ranges::count_if(functions_, [&](const auto& points) {
        return modules_.at(points.first.module).loaded.module.get() == &module &&
               (points.second.no_entry || points.second.no_exit);
    }));
}

void ProbePoints::note_failure(FunctionInstance instance, bool at_entry, const char* reason) {
    FunctionPoints& points = functions_.at(instance);
    points.mappings.clear();
    // Each failure takes a kind of hook away from the function, so that trying again comes to an end.
    const bool has_failed_before = (at_entry ? points.no_entry : points.no_exit) != nullptr;
    if (at_entry || has_failed_before) points.no_entry = reason;
    if (!at_entry || has_failed_before) points.no_exit = reason;
    if (points.no_exit && !points.system_calls.empty()) misses_system_calls_ = true;
    if (!at_entry || !points.tells_of_libraries) return;
    points.tells_of_libraries = false;
    miss_libraries(std::string("the loader cannot have one: ") + reason);
}

FunctionPoints& ProbePoints::change(FunctionInstance instance) {
    if (is_mapped(modules_.at(instance.module).loaded, *instance.function)) changed_.insert(instance);
    FunctionPoints& points = functions_[instance];
    points.stage = FunctionPoints::Stage::planned;
    return points;
}

FunctionPoints& ProbePoints::change_urgently(FunctionInstance instance) {
    if (is_mapped(modules_.at(instance.module).loaded, *instance.function)) urgent_.insert(instance);
    return change(instance);
}

void ProbePoints::change_module(Address begin) {
    for (auto points = functions_.lower_bound({begin}); points != functions_.end() && points->first.module == begin;
         ++points)
        change(points->first);
}

void ProbePoints::analyse_changes() const {
    for (const FunctionInstance instance : changed_) {
        yield_if_due();
        arch::LayoutBuilder::analyse_ahead(*modules_.at(instance.module).map, *instance.function);
    }
}

/// Those that have code at their entries are passed over, as they would miss calls.
ProbePoints::Batch ProbePoints::take_exits(std::span<const FunctionInstance> instances) {
    Batch batch{.exits_only = true};
    for (const FunctionInstance instance : instances) {
        FunctionPoints& points = functions_.at(instance);
        if (points.has_entry || batch.functions.size() == batch_size) continue;
        points.stage = FunctionPoints::Stage::own_exits_in;
        batch.functions.push_back(instance);
    }
    return batch;
}

/// A function goes in with all those in which its frame can end. If they are too many for one batch, their exits go
/// first.
ProbePoints::Batch ProbePoints::take_batch() {
    std::set<FunctionInstance> batch;
    const auto take = [&](FunctionInstance instance) {
        urgent_.erase(instance);
        batch.insert(changed_.extract(instance));
    };
    while (batch.size() < batch_size && !changed_.empty()) {
        const FunctionInstance instance = has_urgent_changes() ? *urgent_.begin() : *changed_.begin();
        std::vector<FunctionInstance> with_exits, without_exits;
        if (const FunctionPoints& points = functions_.at(instance);
            points.stage != FunctionPoints::Stage::all_exits_in && !points.starting.empty() && !points.ending.empty())
            for (const Function* const function : modules_.at(instance.module).map->frame_users(*instance.function))
                if (const FunctionInstance user{instance.module, function}; changed_.contains(user))
                    (functions_.at(user).stage == FunctionPoints::Stage::planned ? without_exits : with_exits)
                        .push_back(user);
        if (without_exits.size() > batch_size) {
            if (!batch.empty()) break;
            if (Batch exits = take_exits(without_exits); !exits.functions.empty()) return exits;
        }
        for (const FunctionInstance user : with_exits) functions_.at(user).stage = FunctionPoints::Stage::all_exits_in;
        for (const FunctionInstance user : without_exits) take(user);
        take(instance);
    }
    return {{batch.begin(), batch.end()}};
}

} // namespace pleat
