#include "platforms/linux/probes/plan.hpp"

#include "common/text/text.hpp"
#include "platforms/linux/probes/hooks.hpp"
#include "platforms/linux/probes/read_ahead.hpp"
#include "platforms/linux/probes/socket_calls.hpp"
#include "platforms/runtimes/libc/libc.hpp"

#include <algorithm>
#include <fmt/core.h>
#include <ranges>

namespace pleat {
namespace {

constexpr std::size_t most_names_in_notice = 200;
/// Fewer procedures are decoded in about the time that it takes to start a thread.
constexpr std::size_t fewest_to_decode_ahead = 64;

bool names_procedure(const Request& request) { return !request.function.empty() || !request.focus.procedure.empty(); }

/// The timer that tells whether a thread is within the procedure.
Accumulator::Key guard_of(ProcedureId procedure) { return {metric::wall_time, procedure, true}; }

/// Visits each procedure, while other threads decode those that follow.
void each_decoded(const std::vector<Selected>& selected, arch::CodeMap& map, const auto& visit) {
    const auto decode = [&](std::size_t index) {
        for (const Function* const function : selected[index].functions) map.decode_ahead(*function);
    };
    with_read_ahead(selected.size() < fewest_to_decode_ahead ? 0 : selected.size(), decode, [&] {
        for (const auto& [procedure, functions] : selected) {
            yield_if_due();
            visit(procedure, functions);
        }
    });
}

} // namespace

void Plan::update(const std::vector<Request>& requests, const AddressSpace& space, Patcher& patcher) {
    update_modules(space.modules(), patcher);
    update_mpi(requests, space);
    const bool has_timers = std::ranges::any_of(requests, [&](const Request& request) {
        return std::ranges::count((*metrics_)[request.metric].recipes, Recipe::Sum::time, &Recipe::sum) > 0;
    });
    // The other threads begin at the far end, so that few modules are scanned twice.
    std::vector<arch::Landmarks*> unscanned;
    for (const auto& [begin, module] : points_.modules() | std::views::reverse)
        if (!requests.empty() && !module.map->landmarks().is_scanned()) unscanned.push_back(&module.map->landmarks());
    const auto scan = [&](std::size_t index) { unscanned[index]->scan_ahead(has_timers); };
    with_read_ahead(unscanned.size(), scan, [&] { update_requests(requests); });
}

void Plan::update_requests(const std::vector<Request>& requests) {
    std::map<RequestId, Progress> earlier = std::exchange(requests_, {});
    for (const Request& request : requests) {
        requests_.insert(earlier.extract(request.id));
        add_named_procedures(request, requests_[request.id]);
        add_recipe_functions(request, requests_[request.id]);
    }
    for (const auto& [request, progress] : earlier) drop(request);
    points_.update_helpers(!requests_.empty(), follows_jumps() && !no_timers_);
    mark_missed_libraries();
}

void Plan::update_modules(const std::vector<LoadedModule>& modules, Patcher& patcher) {
    std::vector<Address> unloaded;
    for (const auto& [begin, module] : points_.modules()) {
        const auto present = std::ranges::lower_bound(modules, begin, {}, &LoadedModule::begin);
        if (present == modules.end() || !present->is_same_as(module.loaded)) unloaded.push_back(begin);
    }
    for (const Address begin : unloaded) {
        points_.forget_module(begin);
        probes_.forget_module(begin);
        patcher.forget_module(begin);
        for (auto& [request, progress] : requests_) {
            auto& searched = progress.searched_in;
            searched.erase(searched.lower_bound({begin, 0}), searched.lower_bound({begin + 1, 0}));
            progress.selected_in.erase(begin);
        }
    }
    for (const LoadedModule& loaded : modules) {
        if (points_.modules().contains(loaded.begin)) continue;
        const std::shared_ptr<arch::CodeMap> map = selection_->code_map(loaded);
        points_.add_module(loaded, map);
        patcher.add_module(loaded, map);
        // The C library always gets probes at system calls, so start reading its functions now.
        if (libc::is_glibc(*loaded.module)) loaded.module->read_functions_ahead();
    }
}

/// Modules are searched for MPI only while a request needs it.
void Plan::update_mpi(const std::vector<Request>& requests, const AddressSpace& space) {
    const auto counts_messages = [](const Request& request) { return MpiProbes::counts_messages(request.metric); };
    const auto asks_type_size = [&](const Request& request) {
        return std::ranges::any_of((*metrics_)[request.metric].recipes, MpiProbes::asks_type_size);
    };
    const bool counting = std::ranges::any_of(requests, counts_messages);
    probes_.mpi().set_counting(counting);
    needs_mpi_ = counting || std::ranges::any_of(requests, asks_type_size);
    if (needs_mpi_ && probes_.mpi().update(space)) recompile_mpi_probes();
}

void Plan::inject_mpi_code(AllStop& all_stop) {
    MpiProbes& mpi = probes_.mpi();
    if (!needs_mpi_ || !mpi.lacks_code()) return;
    mpi.inject(all_stop);
    recompile_mpi_probes();
    for (const auto& [begin, module] : points_.modules())
        if (mpi.is_asked(begin)) points_.change_module(begin);
}

void Plan::recompile_mpi_probes() {
    for (auto& [key, probe] : probes_.all()) {
        if (!probe.uses_mpi) continue;
        probes_.compile(probe, key, (*metrics_)[key.accumulator.metric].recipes[key.recipe],
                        *points_.module(key.module).map);
        for (const Function* const function : probe.functions) {
            detach(key, probe, {key.module, function});
            attach(key, probe, {key.module, function});
        }
    }
    points_.change_followed();
}

ProbeKey Plan::key_of(const Request& request, Address module, ProcedureId procedure, std::size_t recipe) const {
    const bool is_timer = (*metrics_)[request.metric].recipes[recipe].sum == Recipe::Sum::time;
    return {module, {request.metric, procedure, is_timer}, recipe};
}

/// A recipe without functions of its own is applied to each procedure that the request names. For one with functions,
/// the procedure gets a timer that guards its sum.
void Plan::add_named_procedures(const Request& request, Progress& progress) {
    const std::vector<Recipe>& recipes = (*metrics_)[request.metric].recipes;
    if (!names_procedure(request)) progress.guards.insert(any_procedure);
    for (const auto& entry : points_.modules()) {
        const Address begin = entry.first;
        const ModulePoints& module = entry.second;
        if (progress.selected_in.contains(begin)) continue;
        progress.selected_in.insert(begin);
        for (std::size_t i = 0; i < recipes.size(); ++i) {
            if (!recipes[i].functions.empty() && !names_procedure(request)) continue;
            const auto selected = selection_->of(request, module.loaded);
            each_decoded(*selected, *module.map, [&](ProcedureId procedure, const auto& functions) {
                if (recipes[i].functions.empty())
                    return add_probe(request.id, key_of(request, begin, procedure, i), recipes[i], functions, 0);
                add_probe(request.id, {begin, guard_of(procedure), 0}, {.sum = Recipe::Sum::time}, functions, 0);
                progress.guards.insert(procedure);
            });
        }
    }
}

/// The functions that the recipes name get a probe for each guard.
void Plan::add_recipe_functions(const Request& request, Progress& progress) {
    const std::vector<Recipe>& recipes = (*metrics_)[request.metric].recipes;
    const std::size_t first_recipe = SocketCalls::concerns(request) ? SocketCalls::accounted_recipes : 0;
    for (const auto& [begin, module] : points_.modules()) {
        for (const ProcedureId procedure : progress.guards) {
            yield_if_due();
            if (progress.searched_in.contains({begin, procedure})) continue;
            progress.searched_in.emplace(begin, procedure);
            for (std::size_t i = first_recipe; i < recipes.size(); ++i) {
                std::vector<const Function*> functions = functions_of(request.metric, recipes[i], module);
                if (functions.empty()) continue;
                const Accumulator* const guard =
                    procedure == any_procedure ? nullptr : &accumulators().use(guard_of(procedure), request.id);
                const ProbeKey key = key_of(request, begin, procedure, i);
                add_probe(request.id, key, recipes[i], std::move(functions), guard ? guard->cell : 0);
                if (guard)
                    accumulators().mark(accumulators().at(key.accumulator), guard->shown_marks() & (partial | refused));
            }
        }
    }
}

std::vector<const Function*> Plan::functions_of(MetricId metric, const Recipe& recipe,
                                                const ModulePoints& module) const {
    if (MpiProbes::counts_messages(metric)) return probes_.mpi().sending_functions(module.loaded.begin);
    std::set<const Function*> functions;
    for (const std::string& pattern : recipe.functions)
        for (const Function* const function : module.loaded.module->find(pattern))
            if (function->role != Function::Role::cold) functions.insert(function);
    if (SocketCalls::is_io(metric))
        std::erase_if(functions, [&](const Function* one) { return !SocketCalls::makes_the_call(*module.map, *one); });
    return {functions.begin(), functions.end()};
}

void Plan::add_probe(RequestId request, ProbeKey key, const Recipe& recipe, std::vector<const Function*> functions,
                     arch::Cell guard) {
    Probe* const probe =
        probes_.add(request, key, recipe, std::move(functions), guard, *points_.module(key.module).map);
    if (!probe) return;
    if (probe->follows_jumps) points_.note_timers(key.module);
    if (probe->follows_results()) points_.change_followed();
    std::erase_if(probe->functions, [&](const Function* function) {
        if (refuses(key, *probe, {key.module, function})) return true;
        attach(key, *probe, {key.module, function});
        return false;
    });
}

void Plan::drop(RequestId request) {
    for (auto entry = probes_.all().begin(); entry != probes_.all().end();) {
        yield_if_due();
        auto& [key, probe] = *entry;
        probe.users.erase(request);
        if (!probe.users.empty()) {
            ++entry;
            continue;
        }
        for (const Function* const function : probe.functions) detach(key, probe, {key.module, function});
        if (probe.follows_results()) points_.change_followed();
        entry = probes_.remove(entry);
    }
    accumulators().drop(request);
}

void Plan::attach(ProbeKey key, const Probe& probe, FunctionInstance instance) {
    yield_if_due();
    accumulators().count_functions(accumulators().at(key.accumulator), 1);
    points_.attach(key, probe, instance);
}

void Plan::detach(ProbeKey key, const Probe& probe, FunctionInstance instance) {
    yield_if_due();
    accumulators().count_functions(accumulators().at(key.accumulator), -1);
    points_.detach(key, probe, instance);
}

bool Plan::refuses(ProbeKey key, const Probe& probe, FunctionInstance instance) {
    const char* const reason = probe.reads_clock && no_timers_ ? no_timers_ : points_.obstacle(probe, instance);
    if (!reason) return false;
    accumulators().mark(accumulators().at(key.accumulator), partial);
    refusals_[fmt::format("{} leaves out {{}}: {}", (*metrics_)[key.accumulator.metric].name, reason)].insert(
        name_of(instance));
    return true;
}

void Plan::run_at_calls(const Module& module, const arch::Code& code) {
    for (const auto& [begin, mapped] : points_.modules()) {
        if (mapped.loaded.module.get() != &module) continue;
        probes_.set_code_at_calls(begin, code);
        points_.add_all_functions(begin);
    }
}

bool Plan::follow(const ProbePoints::WordReader& read, Address target) {
    return points_.follow(read, target, !probes_.following_results().empty());
}

bool Plan::has_probes_for(const ProbePoints::WordReader& read, Address target) const {
    return points_.has_probes_for(read, target, !probes_.following_results().empty());
}

std::vector<Patcher::Change> Plan::take_changes(Address routines) {
    const ProbePoints::Batch batch = points_.take_batch();
    std::vector<Patcher::Change> changes;
    changes.reserve(batch.functions.size());
    for (const FunctionInstance instance : batch.functions) {
        arch::Hooks hooks = hooks_for(instance, points_, probes_, routines);
        if (batch.exits_only) hooks.entry.clear();
        points_.note_entry(instance, !hooks.entry.empty());
        changes.push_back({instance, std::move(hooks)});
    }
    return changes;
}

void Plan::redo(FunctionInstance instance) {
    if (points_.find(instance)) points_.change(instance);
}

void Plan::give_up(const std::vector<Patcher::Failure>& failures) {
    if (failures.empty()) return;
    std::set<std::pair<FunctionInstance, bool>> seen;
    std::set<ProbeKey> concerned;
    for (const auto& [instance, at_entry, reason] : failures) {
        const FunctionPoints& points = points_.change_urgently(instance);
        if (!reason || seen.contains({instance, at_entry})) continue;
        seen.emplace(instance, at_entry);
        concerned.insert(points.starting.begin(), points.starting.end());
        for (const auto& [key, count] : points.ending) concerned.insert(key);
        points_.note_failure(instance, at_entry, reason);
    }
    mark_missed_libraries();
    for (const ProbeKey& key : concerned) drop_obstructed(key);
    points_.review_followed();
}

void Plan::give_up_timers(const char* reason) {
    if (no_timers_) return;
    no_timers_ = reason;
    for (const auto& [key, probe] : probes_.all()) drop_obstructed(key);
    points_.drop_frame_helpers();
}

void Plan::drop_obstructed(ProbeKey key) {
    Probe& probe = probes_.all().at(key);
    std::erase_if(probe.functions, [&](const Function* function) {
        if (!refuses(key, probe, {key.module, function})) return false;
        detach(key, probe, {key.module, function});
        return true;
    });
}

void Plan::mark_missed_libraries() {
    if (!points_.why_libraries_are_missed().empty()) accumulators().mark_all(partial);
}

bool Plan::has_notices() const {
    return !refusals_.empty() || (!told_of_libraries_ && !points_.why_libraries_are_missed().empty());
}

std::vector<std::string> Plan::take_notices() {
    std::vector<std::string> notices;
    if (const std::string& reason = points_.why_libraries_are_missed(); !reason.empty() && !told_of_libraries_) {
        notices.push_back("libraries loaded later will get no probes, as " + reason);
        told_of_libraries_ = true;
    }
    for (auto& [text, procedures] : std::exchange(refusals_, {})) {
        std::vector<std::string> names;
        std::copy_n(procedures.begin(), std::min(procedures.size(), most_names_in_notice), std::back_inserter(names));
        if (procedures.size() > names.size()) names.push_back(fmt::format("{} more", procedures.size() - names.size()));
        notices.push_back(std::string(text).replace(text.rfind("{}"), 2, listed(names)));
        clear_gradually(procedures);
    }
    return notices;
}

std::set<Accumulator::Key> Plan::accumulators_at(FunctionInstance instance) const {
    std::set<Accumulator::Key> keys;
    const FunctionPoints* const points = points_.find(instance);
    if (!points) return keys;
    for (const ProbeKey& key : points->starting) keys.insert(key.accumulator);
    for (const auto& [key, count] : points->ending) keys.insert(key.accumulator);
    return keys;
}

std::set<Accumulator::Key> Plan::accumulators_without_probes() const {
    std::set<Accumulator::Key> keys;
    for (const FunctionInstance instance : points_.changes()) {
        yield_if_due();
        keys.merge(accumulators_at(instance));
    }
    return keys;
}

std::string Plan::name_of(FunctionInstance instance) const {
    return joined(points_.module(instance.module).loaded.procedure_path(*instance.function), "/");
}

std::vector<arch::Cell> Plan::timers_at(const LoadedModule& loaded, Address address) const {
    // The program is stopped meanwhile, so no other module's functions are read.
    if (!points_.modules().contains(loaded.begin) || !points_.module(loaded.begin).has_timers) return {};
    std::vector<arch::Cell> timers;
    if (const FunctionPoints* const points = points_.find({loaded.begin, loaded.function_at(address)}))
        for (const ProbeKey& key : points->starting)
            if (const Probe& probe = probes_.at(key); probe.timer != 0 && probe.unconditional)
                timers.push_back(probe.timer);
    return timers;
}

void Plan::clear() {
    points_.clear();
    probes_.clear();
}

} // namespace pleat
