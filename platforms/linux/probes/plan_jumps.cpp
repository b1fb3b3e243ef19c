#include "platforms/linux/probes/plan.hpp"

namespace pleat {

void Plan::change_followed() {
    for (const auto& [spot, use] : uses_)
        if (use.followed) dirty_.insert(spot);
}

bool Plan::can_follow(Spot spot) const {
    x86::CodeMap& map = *modules_.at(spot.module).map;
    return std::ranges::none_of(map.frame_users(*spot.function), [&](const Function* user) {
        const auto use = uses_.find({spot.module, user});
        return map.code(*user).exit_problem || (use != uses_.end() && use->second.no_exit);
    });
}

std::optional<Spot> Plan::destination(const Process& process, Address target) const {
    for (int stubs = 0; stubs < 4; ++stubs) {
        const LoadedModule* const loaded = process.space.module_at(target);
        const auto planned = loaded ? modules_.find(loaded->begin) : modules_.end();
        if (planned == modules_.end() || planned->second.loaded.module != loaded->module) break;
        if (const auto slot = planned->second.map->stub_slot(static_cast<x86::Offset>(target - loaded->bias))) {
            target = process.read_word(loaded->bias + *slot).value_or(0);
            continue;
        }
        const Spot spot{loaded->begin, loaded->module->function_at(target - loaded->bias)};
        if (!spot.function || !can_follow(spot)) break;
        return spot;
    }
    return std::nullopt;
}

bool Plan::follow(const Process& process, Address target) {
    const auto spot = destination(process, target);
    if (!spot) return false;
    for (const Function* const user : modules_.at(spot->module).map->frame_users(*spot->function)) {
        Use& use = uses_[{spot->module, user}];
        if (!use.followed && (use.ending.empty() || !result_probes_.empty())) change({spot->module, user});
        use.followed = true;
    }
    followed_[target] = *spot;
    return true;
}

bool Plan::has_probes_for(const Process& process, Address target) const {
    const auto spot = changed() ? std::nullopt : destination(process, target);
    if (!spot) return false;
    return std::ranges::all_of(modules_.at(spot->module).map->frame_users(*spot->function), [&](const Function* user) {
        const auto use = uses_.find({spot->module, user});
        return use != uses_.end() && (use->second.followed || (!use->second.ending.empty() && result_probes_.empty()));
    });
}

} // namespace pleat
