#include "platforms/arch/layout.hpp"
#include "platforms/linux/probes/probe_points.hpp"

namespace pleat {

void ProbePoints::change_followed() {
    for (const auto& [instance, points] : functions_)
        if (points.followed) change_urgently(instance);
}

bool ProbePoints::can_follow(FunctionInstance instance) const {
    arch::CodeMap& map = *modules_.at(instance.module).map;
    return std::ranges::none_of(map.frame_users(*instance.function), [&](const Function* user) {
        const auto points = functions_.find({instance.module, user});
        return map.code(*user).exit_problem || (points != functions_.end() && points->second.no_exit);
    });
}

void ProbePoints::review_followed() {
    std::erase_if(followed_, [&](const auto& target) { return !can_follow(target.second); });
}

std::optional<FunctionInstance> ProbePoints::destination(const WordReader& read, Address target) const {
    for (int stubs = 0; stubs < 4; ++stubs) {
        const auto after = modules_.upper_bound(target);
        if (after == modules_.begin() || target >= std::prev(after)->second.loaded.end) break;
        const auto planned = std::prev(after);
        const LoadedModule* const loaded = &planned->second.loaded;
        if (const auto slot = planned->second.map->stub_slot(static_cast<arch::Offset>(target - loaded->bias))) {
            target = read(loaded->bias + *slot);
            continue;
        }
        const FunctionInstance instance{loaded->begin, loaded->function_at(target)};
        if (!instance.function || !can_follow(instance)) break;
        return instance;
    }
    return std::nullopt;
}

void ProbePoints::analyse_destinations(const WordReader& read) const {
    std::set<Address> targets;
    for (const FunctionInstance instance : changed_) {
        yield_if_due();
        if (functions_.at(instance).ending.empty()) continue;
        const ModulePoints& module = modules_.at(instance.module);
        const arch::FunctionFlow& code = module.map->code(*instance.function);
        for (const arch::Offset exit : code.open_exits) {
            const arch::Instruction& jump =
                *std::ranges::lower_bound(code.instructions, exit, {}, &arch::Instruction::address);
            if (jump.is_direct_jump()) targets.insert(module.loaded.bias + jump.target);
            if (jump.relative) targets.insert(read(module.loaded.bias + jump.target));
        }
    }
    for (const Address target : targets) {
        yield_if_due();
        destination(read, target);
    }
}

bool ProbePoints::follow(const WordReader& read, Address target, bool for_results) {
    const auto instance = destination(read, target);
    if (!instance) return false;
    for (const Function* const user : modules_.at(instance->module).map->frame_users(*instance->function)) {
        FunctionPoints& points = functions_[{instance->module, user}];
        const bool lacks_exits = !points.followed && (points.ending.empty() || for_results);
        points.followed = true;
        if (!lacks_exits && !changed_.contains({instance->module, user})) continue;
        change_urgently({instance->module, user});
        arch::LayoutBuilder::analyse_ahead(*modules_.at(instance->module).map, *user);
    }
    followed_[target] = *instance;
    return true;
}

bool ProbePoints::has_probes_for(const WordReader& read, Address target, bool for_results) const {
    const auto instance = destination(read, target);
    if (!instance) return false;
    return std::ranges::all_of(modules_.at(instance->module).map->frame_users(*instance->function),
                               [&](const Function* user) {
                                   const auto points = functions_.find({instance->module, user});
                                   return points != functions_.end() && !changed_.contains(points->first) &&
                                          (points->second.followed || (!points->second.ending.empty() && !for_results));
                               });
}

} // namespace pleat
