#include "platforms/linux/probes/patcher.hpp"
#include "platforms/linux/symbols/elf_file.hpp"

namespace pleat {
namespace {

/// So many take about a third of a millisecond.
constexpr std::size_t batch_size = 32;

} // namespace

void Patcher::enqueue(std::vector<Change> changes, bool urgent) {
    for (auto& [spot, hooks] : changes) {
        yield_if_due();
        const PatchedModule& module = modules_.at(spot.module);
        // A second mapping may hold only a part of its file.
        if (module.loaded.bias + spot.function->address - module.loaded.begin >=
            module.loaded.end - module.loaded.begin)
            continue;
        if (!hooks.empty()) x86::Planner::analyse_ahead(*module.map, *spot.function);
        const bool was_urgent = urgent_.contains(spot);
        queued_.erase(spot);
        // Any timer may be stopped at a cut of the stack, and any count may be lost in a system call.
        const bool serves_others = !hooks.stack_cut.before.empty() || !hooks.system_calls.sites.empty();
        Queue& queue = urgent || was_urgent || serves_others ? urgent_ : queued_;
        queue.insert_or_assign(queue.end(), spot, std::move(hooks));
    }
}

void Patcher::hurry(Spot spot) {
    for (const Function* const user : modules_.at(spot.module).map->frame_users(*spot.function))
        urgent_.insert(queued_.extract({spot.module, user}));
}

std::vector<Patcher::Change> Patcher::next_batch() {
    std::vector<Change> batch;
    const auto take = [&](Spot spot) {
        for (Queue* const queue : {&urgent_, &queued_})
            if (auto entry = queue->extract(spot)) batch.push_back({spot, std::move(entry.mapped())});
    };
    const Queue& queue = has_urgent_changes() ? urgent_ : queued_;
    const Address module = queue.empty() ? 0 : queue.begin()->first.module;
    while (batch.size() < batch_size && !queue.empty() && queue.begin()->first.module == module) {
        const Spot spot = queue.begin()->first;
        take(spot);
        if (batch.back().hooks.exit.empty()) continue;
        for (const Function* const user : modules_.at(module).map->frame_users(*spot.function)) take({module, user});
    }
    return batch;
}

bool Patcher::matches(const Process& process) const {
    if (!has_changes()) return true;
    const LoadedModule& loaded = modules_.at((has_urgent_changes() ? urgent_ : queued_).begin()->first.module).loaded;
    return loaded.executable || loaded.is_copy || loaded.module->elf().is_loaded_at(process.any_thread(), loaded.begin);
}

} // namespace pleat
