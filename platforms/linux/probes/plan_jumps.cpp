#include "platforms/linux/probes/plan.hpp"

namespace pleat {

void Plan::change_followed() {
    for (const auto& [spot, use] : uses_)
        if (use.followed) change_first(spot);
}

bool Plan::can_follow(Spot spot) const {
    arch::CodeMap& map = *modules_.at(spot.module).map;
    return std::ranges::none_of(map.frame_users(*spot.function), [&](const Function* user) {
        const auto use = uses_.find({spot.module, user});
        return map.code(*user).exit_problem || (use != uses_.end() && use->second.no_exit);
    });
}

std::optional<Spot> Plan::destination(const WordReader& read, Address target) const {
    for (int stubs = 0; stubs < 4; ++stubs) {
        const auto after = modules_.upper_bound(target);
        if (after == modules_.begin() || target >= std::prev(after)->second.loaded.end) break;
        const auto planned = std::prev(after);
        const LoadedModule* const loaded = &planned->second.loaded;
        if (const auto slot = planned->second.map->stub_slot(static_cast<arch::Offset>(target - loaded->bias))) {
            target = read(loaded->bias + *slot);
            continue;
        }
        const Spot spot{loaded->begin, loaded->module->function_at(target - loaded->bias)};
        if (!spot.function || !can_follow(spot)) break;
        return spot;
    }
    return std::nullopt;
}

void Plan::analyse_destinations(const WordReader& read) const {
    std::set<Address> targets;
    for (const Spot spot : dirty_) {
        yield_if_due();
        if (uses_.at(spot).ending.empty()) continue;
        const Mapped& module = modules_.at(spot.module);
        const arch::FunctionFlow& code = module.map->code(*spot.function);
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

bool Plan::follow(const WordReader& read, Address target) {
    const auto spot = destination(read, target);
    if (!spot) return false;
    for (const Function* const user : modules_.at(spot->module).map->frame_users(*spot->function)) {
        Use& use = uses_[{spot->module, user}];
        const bool lacks_exits = !use.followed && (use.ending.empty() || !result_probes_.empty());
        use.followed = true;
        if (!lacks_exits && !dirty_.contains({spot->module, user})) continue;
        change_first({spot->module, user});
        arch::LayoutBuilder::analyse_ahead(*modules_.at(spot->module).map, *user);
    }
    followed_[target] = *spot;
    return true;
}

bool Plan::has_probes_for(const WordReader& read, Address target) const {
    const auto spot = destination(read, target);
    if (!spot) return false;
    return std::ranges::all_of(modules_.at(spot->module).map->frame_users(*spot->function), [&](const Function* user) {
        const auto use = uses_.find({spot->module, user});
        return use != uses_.end() && !dirty_.contains(use->first) &&
               (use->second.followed || (!use->second.ending.empty() && result_probes_.empty()));
    });
}

} // namespace pleat
