#include "platforms/linux/probes/plan.hpp"

#include "common/error.hpp"
#include "common/text.hpp"
#include "platforms/linux/probes/socket_calls.hpp"

#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr std::size_t most_names_in_notice = 200;

bool names_procedure(const Request& request) { return !request.function.empty() || !request.focus.procedure.empty(); }

bool is_same(const LoadedModule& a, const LoadedModule& b) { return a.begin == b.begin && a.module == b.module; }

const Function* function_of(const Module& module, std::string_view name) {
    const auto address = module.symbol(name);
    return address ? module.function_at(*address) : nullptr;
}

} // namespace

void Plan::update(const std::vector<Request>& requests, const AddressSpace& space, Patcher& patcher) {
    update_modules(space.modules(), patcher);
    update_mpi(requests, space);
    std::map<RequestId, std::set<ProcedureId>> earlier = std::exchange(requests_, {});
    for (const Request& request : requests) {
        requests_.insert(earlier.extract(request.id));
        add(request);
    }
    for (const auto& [request, guards] : earlier) drop(request);
    update_helpers();
    if (misses_libraries_) accumulators_.mark_all(partial);
}

bool Plan::has_modules_of(const AddressSpace& space) const {
    return std::ranges::equal(space.modules(), modules_, [](const LoadedModule& present, const auto& planned) {
        return is_same(present, planned.second.loaded);
    });
}

bool Plan::can_change(const AddressSpace& space) const {
    return std::ranges::all_of(modules_, [&](const auto& planned) {
        const auto first_change = dirty_.lower_bound({planned.first});
        if (first_change == dirty_.end() || first_change->module != planned.first) return true;
        const LoadedModule* const present = space.module_at(planned.first);
        return present && is_same(*present, planned.second.loaded);
    });
}

void Plan::update_modules(const std::vector<LoadedModule>& modules, Patcher& patcher) {
    for (auto entry = modules_.begin(); entry != modules_.end();) {
        const auto present = std::ranges::lower_bound(modules, entry->first, {}, &LoadedModule::begin);
        if (present != modules.end() && is_same(*present, entry->second.loaded)) {
            ++entry;
            continue;
        }
        forget_module(entry->first);
        patcher.forget_module(entry->first);
        entry = modules_.erase(entry);
    }
    for (const LoadedModule& loaded : modules) {
        if (modules_.contains(loaded.begin)) continue;
        const std::shared_ptr<arch::CodeMap> map = selection_->code_map(loaded);
        modules_[loaded.begin] = {loaded, map};
        patcher.add_module(loaded, map);
        // The C library always gets probes at system calls, so start reading its functions now.
        if (loaded.module->name() == "libc.so.6") loaded.module->read_functions_ahead();
    }
}

void Plan::forget_module(Address begin) {
    for (std::set<Spot>* const spots : {&dirty_, &urgent_})
        spots->erase(spots->lower_bound({begin}), spots->lower_bound({begin + 1}));
    for (auto use = uses_.lower_bound({begin}); use != uses_.end() && use->first.module == begin; yield_if_due())
        use = uses_.erase(use);
    for (auto probe = probes_.lower_bound({begin}); probe != probes_.end() && probe->first.module == begin;) {
        following_probes_ -= probe->second.follows_jumps;
        if (probe->second.call_stack != 0)
            accumulators_.at(probe->first.accumulator).spare_stacks.push_back(probe->second.call_stack);
        result_probes_.erase(probe->first);
        probe = probes_.erase(probe);
        yield_if_due();
    }
    std::erase_if(followed_, [&](const auto& target) { return target.second.module == begin; });
    forgotten_ = true;
}

void Plan::drop(RequestId request) {
    for (auto entry = probes_.begin(); entry != probes_.end();) {
        yield_if_due();
        auto& [key, probe] = *entry;
        if (probe.users.erase(request) == 0 || !probe.users.empty()) {
            ++entry;
            continue;
        }
        for (const Function* const function : probe.functions) link(key, probe, {key.module, function}, -1);
        following_probes_ -= probe.follows_jumps;
        if (result_probes_.erase(key) > 0) change_followed();
        entry = probes_.erase(entry);
    }
    for (auto& [begin, module] : modules_) {
        module.selected_for.erase(request);
        std::erase_if(module.searched_for, [&](const auto& search) { return search.first == request; });
    }
    accumulators_.drop(request);
}

void Plan::add(const Request& request) {
    const std::vector<Recipe>& recipes = sink_->metrics()[request.metric].recipes;
    const auto key_of = [&](Address module, ProcedureId procedure, std::size_t recipe) {
        return Probe::Key{module, {request.metric, procedure, recipes[recipe].sum == Recipe::Sum::time}, recipe};
    };
    const auto guard_of = [](ProcedureId procedure) { return Accumulator::Key{metric::wall_time, procedure, true}; };
    std::set<ProcedureId>& guards = requests_[request.id];
    if (!names_procedure(request)) guards.insert(any_procedure);

    for (auto& [begin, module] : modules_) {
        if (!module.selected_for.insert(request.id).second) continue;
        for (std::size_t i = 0; i < recipes.size(); ++i) {
            if (!recipes[i].functions.empty() && !names_procedure(request)) continue;
            const auto selected = selection_->of(request, module.loaded);
            for (const auto& [procedure, functions] : *selected) {
                yield_if_due();
                if (recipes[i].functions.empty()) {
                    add_probe(request.id, key_of(begin, procedure, i), recipes[i], functions, 0);
                    continue;
                }
                add_probe(request.id, {begin, guard_of(procedure), 0}, {.sum = Recipe::Sum::time}, functions, 0);
                guards.insert(procedure);
            }
        }
    }
    for (auto& [begin, module] : modules_) {
        for (const ProcedureId procedure : guards) {
            yield_if_due();
            if (!module.searched_for.emplace(request.id, procedure).second) continue;
            for (std::size_t i = 0; i < recipes.size(); ++i) {
                if (SocketCalls::concerns(request) && i < SocketCalls::accounted_recipes) continue;
                std::vector<const Function*> functions = functions_of(request.metric, recipes[i], module);
                if (functions.empty()) continue;
                const Accumulator* const guard =
                    procedure == any_procedure ? nullptr : &accumulators_.use(guard_of(procedure), request.id);
                const Probe::Key key = key_of(begin, procedure, i);
                add_probe(request.id, key, recipes[i], std::move(functions), guard ? guard->cell : 0);
                if (guard)
                    accumulators_.mark(accumulators_.at(key.accumulator), guard->shown_marks() & (partial | refused));
            }
        }
    }
}

std::vector<const Function*> Plan::functions_of(MetricId metric, const Recipe& recipe, const Mapped& module) const {
    if (MpiProbes::counts_messages(metric)) return mpi_.sending_functions(module.loaded.begin);
    std::set<const Function*> functions;
    for (const std::string& pattern : recipe.functions)
        for (const Function* const function : module.loaded.module->find(pattern))
            if (function->role != Function::Role::cold) functions.insert(function);
    if (SocketCalls::is_io(metric))
        std::erase_if(functions, [&](const Function* one) { return !SocketCalls::makes_the_call(*module.map, *one); });
    return {functions.begin(), functions.end()};
}

void Plan::add_probe(RequestId request, Probe::Key key, const Recipe& recipe, std::vector<const Function*> functions,
                     arch::Cell guard) {
    accumulators_.use(key.accumulator, request);
    Probe& probe = probes_[key];
    const bool known = !probe.users.empty();
    probe.users.insert(request);
    if (known) return;

    // A piece that the compiler split off adds to its procedure's time, but is no call of it and lacks its arguments.
    if (!key.accumulator.timer || !recipe.condition.empty())
        std::erase_if(functions, [](const Function* one) { return one->role != Function::Role::entry; });
    probe.functions = std::move(functions);
    probe.guard = guard;
    write_code(probe, key, recipe);
    following_probes_ += probe.follows_jumps;
    modules_.at(key.module).has_timers |= probe.follows_jumps;
    if (probe.follows_jumps && !probe.exit.empty() && result_probes_.insert(key).second) change_followed();
    std::erase_if(probe.functions, [&](const Function* function) {
        const Spot spot{key.module, function};
        const char* const reason = obstacle(probe, spot);
        if (reason)
            refuse(key, spot, reason);
        else
            link(key, probe, spot, 1);
        return reason != nullptr;
    });
}

const char* Plan::obstacle(const Probe& probe, Spot spot) {
    arch::CodeMap& map = *modules_.at(spot.module).map;
    const auto known = [&](const Function* function, const char* Use::*problem) {
        const auto use = uses_.find({spot.module, function});
        return use == uses_.end() ? nullptr : use->second.*problem;
    };
    if (probe.reads_clock && no_timers_) return no_timers_;
    if (const char* const reason = map.code(*spot.function).entry_problem) return reason;
    if (const char* const reason = known(spot.function, &Use::no_entry)) return reason;
    if (map.is_go() && !probe.entry.empty() && !probe.framed()) return "Go passes arguments in other registers";
    if (!probe.framed()) return nullptr;
    if (starts_within_frame(map, *spot.function)) return "it is not called, and has no frame of its own";
    for (const Function* const user : map.frame_users(*spot.function)) {
        const char* const reason =
            map.code(*user).exit_problem ? map.code(*user).exit_problem : known(user, &Use::no_exit);
        if (reason) return user == spot.function ? reason : "it jumps to a function whose exits cannot be probed";
    }
    return nullptr;
}

void Plan::link(Probe::Key key, const Probe& probe, Spot spot, int step) {
    yield_if_due();
    accumulators_.count_functions(accumulators_.at(key.accumulator), step);
    std::vector<Probe::Key>& starting = change(spot).starting;
    if (step > 0)
        starting.push_back(key);
    else
        std::erase(starting, key);
    if (!probe.framed()) return;
    for (const Function* const user : modules_.at(spot.module).map->frame_users(*spot.function)) {
        std::map<Probe::Key, int>& ending = uses_[{spot.module, user}].ending;
        const bool was_idle = ending.empty();
        if ((ending[key] += step) == 0) ending.erase(key);
        if (was_idle || ending.empty() || !probe.exit.empty()) change({spot.module, user});
    }
}

void Plan::refuse(Probe::Key key, Spot spot, const char* reason) {
    accumulators_.mark(accumulators_.at(key.accumulator), partial);
    const std::string metric = sink_->metrics()[key.accumulator.metric].name;
    refusals_[fmt::format("{} leaves out {{}}: {}", metric, reason)].insert(name_of(spot));
}

std::string Plan::name_of(Spot spot) const {
    return joined(modules_.at(spot.module).loaded.procedure_path(*spot.function), "/");
}

void Plan::report_refusals() {
    for (auto& [text, procedures] : std::exchange(refusals_, {})) {
        std::vector<std::string> names;
        std::copy_n(procedures.begin(), std::min(procedures.size(), most_names_in_notice), std::back_inserter(names));
        if (procedures.size() > names.size()) names.push_back(fmt::format("{} more", procedures.size() - names.size()));
        sink_->notice(std::string(text).replace(text.rfind("{}"), 2, listed(names)));
        clear_gradually(procedures);
    }
}

void Plan::give_up(const std::vector<Patcher::Failure>& failures) {
    if (failures.empty()) return;
    std::set<std::pair<Spot, bool>> seen;
    std::set<Probe::Key> concerned;
    for (const auto& [spot, at_entry, reason] : failures) {
        Use& use = change_first(spot);
        if (!reason || !seen.emplace(spot, at_entry).second) continue;
        concerned.insert(use.starting.begin(), use.starting.end());
        for (const auto& [key, count] : use.ending) concerned.insert(key);
        use.mappings.clear();
        // Each failure takes a kind of hook away from the function, so that trying again comes to an end.
        const bool has_failed_before = (at_entry ? use.no_entry : use.no_exit) != nullptr;
        if (at_entry || has_failed_before) use.no_entry = reason;
        if (!at_entry || has_failed_before) use.no_exit = reason;
        if (use.no_exit && !use.system_calls.empty()) misses_system_calls_ = true;
        if (!at_entry || !use.tells_of_libraries) continue;
        use.tells_of_libraries = false;
        lose_sight_of_libraries(fmt::format("the loader cannot have one: {}", reason));
    }
    for (const Probe::Key& key : concerned) drop_obstructed(key);
    std::erase_if(followed_, [&](const auto& target) { return !can_follow(target.second); });
}

void Plan::lose_sight_of_libraries(std::string_view reason) {
    if (!misses_libraries_) sink_->notice(fmt::format("libraries loaded later will get no probes, as {}", reason));
    misses_libraries_ = true;
    accumulators_.mark_all(partial);
}

void Plan::give_up_timers(const char* reason) {
    if (no_timers_) return;
    no_timers_ = reason;
    for (const auto& [key, probe] : probes_) drop_obstructed(key);
    for (auto& [spot, use] : uses_) {
        if (!use.followed && !use.cuts_stack) continue;
        use.cuts_stack = false;
        change(spot).followed = false;
    }
}

void Plan::drop_obstructed(Probe::Key key) {
    Probe& probe = probes_.at(key);
    std::erase_if(probe.functions, [&](const Function* function) {
        const Spot spot{key.module, function};
        const char* const reason = obstacle(probe, spot);
        if (!reason) return false;
        refuse(key, spot, reason);
        link(key, probe, spot, -1);
        return true;
    });
}

/// Whether a longjmp in this module can skip a probed frame. Searching the C library for its jumps takes longer than
/// the rest of a small program's start. Unless another module calls them, they skip only its own frames and the
/// loader's.
bool Plan::may_cut_frames(const Mapped& module) const {
    const auto is_system = [](const Mapped& one) {
        return !one.loaded.executable && (one.loaded.loader || one.map->landmarks().long_jumps().exported);
    };
    return !is_system(module) || std::ranges::any_of(modules_, [&](const auto& entry) {
        if (is_system(entry.second)) return entry.second.has_timers;
        const auto [imported, exported] = entry.second.map->landmarks().long_jumps();
        return imported || exported;
    });
}

/// Only the modules that may hold these functions are searched, as that takes time.
void Plan::watch(Address begin, const Mapped& module) {
    const LoadedModule& loaded = module.loaded;
    if (loaded.executable || loaded.loader) {
        // For debuggers, a loader calls this empty function around each change to its list of libraries.
        if (const Function* const notice = function_of(*loaded.module, "_dl_debug_state")) {
            change_first({begin, notice}).tells_of_libraries = module.watched;
            if (!loaded.executable) watches_loader_ = module.watched;
        } else if (loaded.loader && module.watched) {
            lose_sight_of_libraries(fmt::format("the loader {} does not announce them", loaded.module->name()));
        }
    }
    if (!loaded.executable && !loaded.module->name().starts_with("libgcc_s")) return;
    if (const Function* const search = function_of(*loaded.module, "_Unwind_Find_FDE"))
        change_first({begin, search}).finds_unwind_entries = module.watched;
}

void Plan::watch_system_calls(Address begin, const Mapped& module) {
    for (const arch::SystemCallSite& site : module.map->landmarks().system_calls()) {
        if (site.number == SYS_clone && !watches_clones_) continue;
        // The loader tells of its own mappings.
        const bool is_mapping = site.number == SYS_mmap;
        if (is_mapping && (module.loaded.loader || !site.function || module.map->is_go())) continue;
        // Go's stacks have no room for a probe's frame.
        if (!site.function || module.map->is_go()) {
            misses_system_calls_ = true;
            continue;
        }
        if (!module.map->reachable_at(site.address)) continue;
        Use& use = change_first({begin, site.function});
        std::vector<arch::Offset>& sites = is_mapping ? use.mappings : use.system_calls;
        std::erase(sites, site.address);
        if (module.watched) sites.push_back(site.address);
    }
}

/// The probes that serve other probes: in the loader and in unwinders, at system calls, and where frames go.
void Plan::update_helpers() {
    const bool framed = following_probes_ > 0 && !no_timers_;
    for (auto& [begin, module] : modules_) {
        if (const bool wanted = !requests_.empty() || watches_clones_; module.watched != wanted) {
            module.watched = wanted;
            watch(begin, module);
            watch_system_calls(begin, module);
        }
        const bool cuts = framed && (module.cuts_planned || may_cut_frames(module));
        if (module.cuts_planned == cuts) continue;
        module.cuts_planned = cuts;
        for (const arch::Offset cut : module.map->landmarks().stack_cuts())
            change_first({begin, module.loaded.module->function_at(cut)}).cuts_stack = cuts;
    }
    if (framed || followed_.empty()) return;
    change_followed();
    for (auto& [spot, use] : uses_) use.followed = false;
    followed_.clear();
    forgotten_ = true;
}

void Plan::run_at_calls(const Module& module, const arch::Code& code) {
    for (auto& [begin, mapped] : modules_) {
        if (mapped.loaded.module.get() != &module) continue;
        mapped.at_calls = code;
        for (const Function& function : module.functions()) {
            if (function.role == Function::Role::stub) continue;
            yield_if_due();
            Use& use = change({begin, &function});
            if (!use.no_entry) use.no_entry = mapped.map->code(function).entry_problem;
            if (!use.no_exit) use.no_exit = mapped.map->code(function).exit_problem;
        }
    }
}

std::size_t Plan::functions_without_code(const Module& module) const {
    return static_cast<std::size_t>(std::ranges::count_if(uses_, [&](const auto& use) {
        return modules_.at(use.first.module).loaded.module.get() == &module &&
               (use.second.no_entry || use.second.no_exit);
    }));
}

std::vector<arch::Cell> Plan::timers_at(const LoadedModule& loaded, Address address) const {
    // The program stands still meanwhile, so no other module's functions are read.
    if (const auto module = modules_.find(loaded.begin); module == modules_.end() || !module->second.has_timers)
        return {};
    const Spot spot{loaded.begin, loaded.module->function_at(address - loaded.bias)};
    std::vector<arch::Cell> timers;
    if (const auto use = uses_.find(spot); use != uses_.end())
        for (const Probe::Key& key : use->second.starting)
            if (const Probe& probe = probes_.at(key); probe.timer != 0 && probe.unconditional)
                timers.push_back(probe.timer);
    return timers;
}

} // namespace pleat
