#include "platforms/linux/probes/patcher.hpp"

namespace pleat {

std::vector<Patcher::Loss> Patcher::inspect(const Process& process, FunctionInstance& cursor, Nanos deadline) const {
    CodeReader code(process);
    std::vector<Loss> losses;
    const auto check = [&](const Patch& patch) {
        const PatchRecord::Condition condition = patch.record.condition_of_sites(code);
        if (condition == PatchRecord::Condition::overwritten) losses.push_back({patch.instance, changed_by_another});
        if (condition == PatchRecord::Condition::dropped)
            losses.push_back({patch.instance, "the program has restored its code, and was without probes for a while"});
    };
    // A library's place may have been taken by the time that the loader tells of its unloading.
    const auto is_loaded = [&](const PatchedModule& module) {
        const LoadedModule* const present = process.space.module_at(module.loaded.begin);
        return present && present->module == module.loaded.module;
    };
    // A program usually drops all of a module's code pages at once, so checking one patch in each module finds that.
    for (const auto& [begin, module] : modules_)
        if (!module.patches.empty() && is_loaded(module)) check(*module.patches.begin()->second);
    const bool is_thorough = !losses.empty();
    const FunctionInstance first = is_thorough ? FunctionInstance{} : cursor;
    losses.clear();

    for (auto module = modules_.lower_bound(first.module); module != modules_.end(); ++module) {
        if (!is_loaded(module->second)) continue;
        const auto& patches = module->second.patches;
        for (auto entry = patches.lower_bound(module->first == first.module ? first.function : nullptr);
             entry != patches.end(); ++entry) {
            cursor = entry->second->instance;
            if (!is_thorough && losses.empty() && now() >= deadline) return losses;
            check(*entry->second);
        }
    }
    cursor = {};
    return losses;
}

std::vector<Patcher::Loss> Patcher::bypassed(const AddressSpace& space) const {
    std::vector<Loss> losses;
    for (const LoadedModule& copy : space.modules()) {
        if (!copy.is_copy || modules_.contains(copy.begin)) continue;
        for (const auto& [begin, module] : modules_) {
            if (module.loaded.module != copy.module) continue;
            for (const auto& [function, patch] : module.patches)
                if (copy.bias + function->address - copy.begin < copy.end - copy.begin)
                    losses.push_back(
                        {patch->instance, "the program has mapped its code a second time, without probes"});
        }
    }
    return losses;
}

} // namespace pleat
