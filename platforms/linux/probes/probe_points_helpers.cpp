#include "platforms/linux/probes/probe_points.hpp"
#include "platforms/runtimes/libc/libc.hpp"

#include <algorithm>
#include <fmt/core.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

const Function* function_at(const Module& module, std::optional<LinkAddress> address) {
    return address ? module.function_at(*address) : nullptr;
}

} // namespace

void ProbePoints::update_helpers(bool has_requests, bool follows_frames) {
    for (auto& [begin, module] : modules_) {
        if (const bool wanted = has_requests || watches_clones_; module.has_helpers != wanted) {
            module.has_helpers = wanted;
            place_loader_helpers(begin, module);
            place_system_call_helpers(begin, module);
        }
        const bool cuts = follows_frames && (module.cuts_planned || may_cut_frames(module));
        if (module.cuts_planned == cuts) continue;
        module.cuts_planned = cuts;
        for (const arch::Offset cut : module.map->landmarks().stack_cuts())
            change_urgently({begin, module.loaded.module->function_at(cut)}).cuts_stack = cuts;
    }
    if (follows_frames || followed_.empty()) return;
    change_followed();
    for (auto& [instance, points] : functions_) points.followed = false;
    followed_.clear();
    forgotten_ = true;
}

/// Only the modules that may hold these functions are searched, as that takes time.
void ProbePoints::place_loader_helpers(Address begin, const ModulePoints& module) {
    const LoadedModule& loaded = module.loaded;
    if (loaded.executable || loaded.loader) {
        if (const Function* const notice = function_at(*loaded.module, libc::loader_notice(*loaded.module))) {
            change_urgently({begin, notice}).tells_of_libraries = module.has_helpers;
            if (!loaded.executable) watches_loader_ = module.has_helpers;
        } else if (loaded.loader && module.has_helpers) {
            miss_libraries(fmt::format("the loader {} does not announce them", loaded.module->name()));
        }
    }

    if (const Function* const search = function_at(*loaded.module, libc::unwind_entry_finder(loaded)))
        change_urgently({begin, search}).finds_unwind_entries = module.has_helpers;
}

void ProbePoints::place_system_call_helpers(Address begin, const ModulePoints& module) {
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
        FunctionPoints& points = change_urgently({begin, site.function});
        std::vector<arch::Offset>& sites = is_mapping ? points.mappings : points.system_calls;
        std::erase(sites, site.address);
        if (module.has_helpers) sites.push_back(site.address);
    }
}

/// Whether a longjmp in this module can skip a probed frame. Searching the C library for its jumps takes longer than
/// the rest of a small program's start. Unless another module calls them, they skip only its own frames and the
/// loader's.
bool ProbePoints::may_cut_frames(const ModulePoints& module) const {
    const auto is_system = [](const ModulePoints& one) {
        return !one.loaded.executable && (one.loaded.loader || one.map->landmarks().long_jumps().exported);
    };
    return !is_system(module) || std::ranges::any_of(modules_, [&](const auto& entry) {
        if (is_system(entry.second)) return entry.second.has_timers;
        const auto [imported, exported] = entry.second.map->landmarks().long_jumps();
        return imported || exported;
    });
}

void ProbePoints::drop_frame_helpers() {
    for (auto& [instance, points] : functions_) {
        if (!points.followed && !points.cuts_stack) continue;
        points.cuts_stack = false;
        points.followed = false;
        change(instance);
    }
}

void ProbePoints::miss_libraries(std::string reason) {
    if (why_libraries_are_missed_.empty()) why_libraries_are_missed_ = std::move(reason);
}

} // namespace pleat
