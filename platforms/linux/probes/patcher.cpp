#include "platforms/linux/probes/patcher.hpp"

#include "common/error.hpp"
#include "platforms/arch/probe_code.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/runtimes/libc/libc.hpp"

namespace pleat {
namespace {

using arch::Code;
using arch::far_jump_size;
using arch::jump;
using arch::Offset;
using arch::PointKind;
using arch::Region;
using Condition = PatchRecord::Condition;

/// What a trampoline may take of the reach of a jump, by its own size.
constexpr Address largest_trampoline = 16 << 20;
/// A limit for one pause, since each takes a write to the process.
constexpr std::size_t most_freed_at_once = 128;

/// The bytes to replace. aim_sites() fills in their jumps, once the trampoline has an address.
std::vector<Site> sites_of(const arch::Layout& layout, const LoadedModule& loaded) {
    std::vector<Site> sites;
    sites.reserve(layout.regions.size());
    const auto add = [&](Offset at, Site::Kind kind, Offset size) {
        sites.push_back({loaded.bias + at, kind, static_cast<std::uint8_t>(size)});
        std::copy_n(loaded.module->bytes_at(at).data(), size, sites.back().original.data());
    };
    for (const Region& region : layout.regions) {
        if (region.link == Region::Link::jump) add(region.begin(), Site::Kind::jump, arch::jump_size);
        if (region.link == Region::Link::pun) add(region.begin(), Site::Kind::pun, region.end - region.begin());
        if (region.link != Region::Link::hop) continue;
        add(region.begin(), Site::Kind::hop, arch::hop_size);
        add(region.landing, Site::Kind::landing, arch::jump_size);
    }
    return sites;
}

/// A pun's jump is known only when it goes in.
void aim_sites(PatchRecord& record, std::span<const std::uint32_t> starts) {
    for (auto site = record.sites.begin(); site != record.sites.end(); ++site) {
        if (site->kind == Site::Kind::hop) {
            site->set_jump(arch::hop(site->address, site[1].address));
            continue;
        }
        if (site->kind != Site::Kind::pun) site->set_jump(jump(site->address, record.code_address() + starts.front()));
        starts = starts.subspan(1);
    }
}

bool may_have_shadow_stack(const Process& process) {
    const std::string environment = proc_text(process.any_thread(), "environ");
    return arch::may_have_shadow_stack(proc_text(process.any_thread(), "status"),
                                       variable_in(environment, libc::tunables_variable).value_or(""));
}

bool moves_call(const arch::Layout& layout) {
    return std::ranges::any_of(layout.regions, [](const Region& region) {
        return std::ranges::any_of(region.instructions, &arch::Instruction::is_call);
    });
}

/// Whether the process has the file's bytes wherever the layout would write or copy from.
bool untouched(CodeReader& code, const arch::Layout& layout, const LoadedModule& loaded) {
    const auto is_original = [&](Offset at, Offset size) {
        return code.at(loaded.bias + at, size) == arch::as_text(loaded.module->bytes_at(at)).substr(0, size);
    };
    return std::ranges::all_of(layout.regions, [&](const Region& region) {
        return is_original(region.begin(), region.end - region.begin()) &&
               (region.link != Region::Link::hop || is_original(region.landing, arch::jump_size));
    });
}

} // namespace

Patcher::Failure Patcher::no_room(FunctionInstance instance, bool at_entry) {
    return {instance, at_entry,
            at_entry ? "there is no room for a jump at its entry" : "there is no room for a jump at one of its exits"};
}

void Patcher::add_module(const LoadedModule& loaded, std::shared_ptr<arch::CodeMap> map) {
    modules_[loaded.begin] = {loaded, std::move(map)};
}

void Patcher::forget_module(Address begin) {
    const auto module = modules_.extract(begin);
    for (const auto& [site, pun] : module.mapped().puns)
        if (pun.landing != 0) memory_.release(pun.landing, far_jump_size);
    for (const auto& [site, detour] : module.mapped().detours) memory_.release(detour.landing, far_jump_size);
    for (const auto& [function, patch] : module.mapped().patches) retired_.push_back({patch, Condition::dropped});
    for (auto& [patch, condition] : retired_) {
        if (patch->instance.module != begin) continue;
        yield_if_due();
        auto remains = std::make_shared<Patch>(*patch);
        remains->layout = {}; // it points into the module's code map
        blocks_[remains->record.address] = remains;
        patch = std::move(remains);
    }
    has_code_to_free_ = retired_.size() > most_freed_at_once;
    clear_gradually(module.mapped().patches);
    module.mapped().claims.clear();
}

void Patcher::clear() {
    for (auto& [begin, module] : modules_) {
        clear_gradually(module.patches);
        module.claims.clear();
    }
    clear_gradually(blocks_);
}

Address Patcher::routines(AllStop& all_stop) {
    if (routines_ != 0) return routines_;
    const Code code = arch::routines();
    // Beside the libraries, where the loader's probe needs an arena anyway.
    const Address near = all_stop.process().space.modules().back().begin;
    const auto address = memory_.allocate(all_stop, code.size(), {0, near}, near);
    if (!address) fail("it has no room for the probes' code");
    all_stop.process().write(*address, code_bytes(code));
    routines_ = *address;
    return routines_;
}

void Patcher::apply(AllStop& all_stop, const std::vector<Change>& changes, std::vector<Failure>& failures) {
    take_out(all_stop, changes);
    collect_retired(all_stop);
    std::vector<arch::Layout> layouts = plan(changes, failures);
    std::vector<Shared> patches;
    for (std::size_t i = 0; i < changes.size(); ++i) {
        if (layouts[i].regions.empty()) continue;
        if (Shared patch = build(all_stop, changes[i], std::move(layouts[i]), failures))
            patches.push_back(std::move(patch));
    }
    put_in(all_stop, patches);
    put_in_puns(all_stop, failures);
}

void Patcher::take_out(AllStop& all_stop, const std::vector<Change>& changes) {
    std::vector<Site> sites;
    for (const Change& change : changes) {
        PatchedModule& module = modules_.at(change.instance.module);
        const auto old = module.patches.find(change.instance.function);
        if (old == module.patches.end()) continue;
        const Shared patch = old->second;
        for (const Site& site : patch->record.sites) take_out_puns_before(all_stop, change.instance.module, site);
        retire(all_stop, module, patch, sites);
    }
    if (!sites.empty()) all_stop.restore(std::move(sites));
}

/// Adds the sites that are to be restored.
void Patcher::retire(AllStop& all_stop, PatchedModule& module, const Shared& patch, std::vector<Site>& sites) {
    const Process& process = all_stop.process();
    PatchRecord record = patch->record;
    record.code_was_changed = read_code(process, record.code_address(), record.code.size()) != record.code;
    const Condition condition = record.condition(all_stop.code());
    const bool stays = condition >= Condition::overwritten;
    std::ranges::copy(record.removable_sites(all_stop.code()), std::back_inserter(sites));
    for (const Site& site : record.sites) {
        unplaced_puns_.erase(site.address);
        const auto pun = module.puns.extract(site.address);
        const auto detour = module.detours.extract(site.address);
        if (pun && pun.mapped().landing != 0 && !stays)
            release_far_jump(all_stop, pun.mapped().landing, patch->start_of(pun.mapped().region));
        if (detour && !stays) release_far_jump(all_stop, detour.mapped().landing, detour.mapped().destination);
    }
    if (stays)
        module.lost.insert(patch->instance.function);
    else
        module.claims.give_back(patch->layout);
    if (condition == Condition::overwritten) {
        record.disarm();
        process.write(record.address, code_bytes(record.encode()));
    }
    module.patches.erase(patch->instance.function);
    retired_.push_back({patch, condition});
}

/// Frees the retired trampolines that no thread is in. The others jump back to addresses that no new region may span.
void Patcher::collect_retired(AllStop& all_stop) {
    for (auto& [begin, module] : modules_) module.claims.return_points.clear();
    has_code_to_free_ = false;
    if (retired_.empty()) return;
    std::set<const Patch*> busy;
    for (const Position& position : all_stop.positions()) {
        busy.insert(patch_at(position.pc));
        if (position.pc - routines_ >= arch::routines().size()) continue;
        // It will return to a trampoline, whose address is among the top words of its stack.
        for (Address at = position.sp; at < position.sp + 12 * sizeof(Address); at += sizeof(Address))
            busy.insert(patch_at(all_stop.process().read_word(at).value_or(0)));
    }
    std::size_t freed = 0;
    std::erase_if(retired_, [&](const Retired& retired) {
        const auto& [patch, condition] = retired;
        // A trampoline that another has hooked goes on using its counters.
        if (condition == Condition::hooked) return false;
        if (condition == Condition::overwritten) return !busy.contains(patch.get());
        if (freed == most_freed_at_once && !busy.contains(patch.get())) {
            has_code_to_free_ = true;
            return false;
        }
        all_stop.process().write(patch->record.address, bytes_of(Address{0})); // erases the record's mark
        if (busy.contains(patch.get())) {
            for (const Region& region : patch->layout.regions)
                modules_.at(patch->instance.module).claims.return_points.insert(region.instructions.back().end());
            return false;
        }
        memory_.release(patch->record.address, patch->record.size());
        blocks_.erase(patch->record.address);
        ++freed;
        return true;
    });
}

/// Entries first, in all the functions, since they have the least choice of place.
std::vector<arch::Layout> Patcher::plan(const std::vector<Change>& changes, std::vector<Failure>& failures) {
    std::vector<arch::Layout> layouts(changes.size());
    std::vector<bool> failed(changes.size());
    for (const bool at_entry : {true, false}) {
        for (std::size_t i = 0; i < changes.size(); ++i) {
            const auto& [instance, hooks] = changes[i];
            PatchedModule& module = modules_.at(instance.module);
            if (module.lost.contains(instance.function)) {
                if (at_entry && !hooks.empty())
                    failures.push_back({instance, !hooks.entry.empty(), changed_by_another});
                continue;
            }
            const auto builder = arch::LayoutBuilder::of(*module.map, *instance.function, module.claims, layouts[i]);
            const bool in_callers = module.probed_in_callers.contains(instance.function);
            const auto add = [&] {
                if (in_callers)
                    return at_entry || (hooks.entry.empty() && hooks.exit.empty()) || builder->add_ways_in();
                return at_entry ? hooks.entry.empty() || builder->add_entry()
                                : (hooks.exit.empty() || builder->add_exits()) &&
                                      builder->add_system_calls(hooks.system_calls.sites);
            };
            if (failed[i] || add()) {
                if (at_entry || failed[i]) continue;
                // Without this probe the daemon finds a second mapping later, and marks what may have run there.
                for (const Offset site : hooks.after_system_calls.sites) builder->add_after_system_call(site);
                if (hooks.stack_cut.before.empty()) continue;
                // Without this probe the daemon still finds abandoned timers, only later.
                for (const Offset cut : module.map->landmarks().stack_cuts())
                    if (cut - instance.function->address < instance.function->size)
                        builder->add(cut, PointKind::stack_cut);
                continue;
            }
            failures.push_back(no_room(instance, in_callers ? !hooks.entry.empty() : at_entry));
            module.claims.give_back(layouts[i]);
            layouts[i] = {};
            failed[i] = true;
        }
    }
    return layouts;
}

Patcher::Shared Patcher::build(AllStop& all_stop, const Change& change, arch::Layout layout,
                               std::vector<Failure>& failures) {
    PatchedModule& module = modules_.at(change.instance.module);
    const LoadedModule& loaded = module.loaded;
    const auto refuse = [&](const char* reason) {
        failures.push_back({change.instance, !change.hooks.entry.empty(), reason});
        module.claims.give_back(layout);
        return nullptr;
    };
    if (!untouched(all_stop.code(), layout, loaded)) return refuse(changed_by_another);

    if (moves_call(layout)) {
        if (!shadow_stack_) shadow_stack_ = may_have_shadow_stack(all_stop.process());
        if (*shadow_stack_) return refuse("one of its calls would have to move, which a shadow stack forbids");
    }

    const auto trampoline = arch::Trampoline::of(*module.map, loaded.bias, layout, change.hooks);
    PatchRecord record{.sites = sites_of(layout, loaded), .hooks = trampoline.hook_ranges};
    record.code.resize(trampoline.code.size());
    const Address reach = arch::jump_reach - largest_trampoline;
    const auto block = memory_.allocate(all_stop, record.size(),
                                        {loaded.end - std::min(loaded.end, reach), loaded.begin + reach}, loaded.begin);
    if (!block) return refuse("there is no free memory near its module");

    record.address = *block;
    record.code = trampoline.placed_at(record.code_address());
    aim_sites(record, trampoline.starts);
    const Shared patch = std::make_shared<Patch>(
        Patch{change.instance, loaded.bias, std::move(layout), std::move(record), trampoline.starts, trampoline.steps});
    module.patches[change.instance.function] = patch;
    blocks_[*block] = patch;
    return patch;
}

/// Writes the trampolines, adjacent ones in a single write.
void Patcher::write_blocks(const Process& process, const std::vector<Shared>& patches) {
    constexpr std::size_t longest_write = 1 << 20;
    Address begin = 0;
    Code bytes;
    for (const Shared& patch : patches) {
        if (patch->record.address != begin + bytes.size() || bytes.size() > longest_write) {
            if (!bytes.empty()) process.write(begin, code_bytes(bytes));
            begin = patch->record.address;
            bytes.clear();
        }
        bytes += patch->record.encode();
    }
    process.write(begin, code_bytes(bytes));
}

void Patcher::put_in(AllStop& all_stop, const std::vector<Shared>& patches) {
    if (patches.empty()) return;
    write_blocks(all_stop.process(), patches);
    for (const Shared& patch : patches)
        for (const Site& site : patch->record.sites) take_out_puns_before(all_stop, patch->instance.module, site);
    std::vector<Position> positions = all_stop.positions();
    std::ranges::sort(positions, {}, &Position::pc);
    std::vector<Site> sites;
    for (const Shared& patch : patches) {
        for (std::size_t i = 0; i < patch->layout.regions.size(); ++i) {
            const Region& region = patch->layout.regions[i];
            const Address begin = patch->bias + region.begin();
            // Threads that stand among the moved instructions move with them.
            for (auto position = std::ranges::upper_bound(positions, begin, {}, &Position::pc);
                 position != positions.end() && position->pc < patch->bias + region.instructions.back().end();
                 ++position) {
                const auto step = std::ranges::find_if(patch->steps, [&](const auto& one) {
                    return one.at >= patch->starts[i] && patch->bias + one.original == position->pc;
                });
                if (step != patch->steps.end()) all_stop.move(*position, patch->record.code_address() + step->at);
            }
            if (region.link != Region::Link::pun) continue;
            modules_.at(patch->instance.module).puns[begin] = {patch->instance.function, i};
            unplaced_puns_[begin] = patch->instance.module;
        }
        std::ranges::copy_if(patch->record.sites, std::back_inserter(sites),
                             [](const Site& site) { return site.kind != Site::Kind::pun; });
    }
    all_stop.apply(std::move(sites));
}

const Patcher::Patch* Patcher::patch_at(Address pc) const {
    const auto after = blocks_.upper_bound(pc);
    if (after == blocks_.begin()) return nullptr;
    const Patch& patch = *std::prev(after)->second;
    return pc - patch.record.code_address() < patch.record.code.size() ? &patch : nullptr;
}

bool Patcher::is_probe_code(Address pc) const {
    return patch_at(pc) || (routines_ != 0 && pc - routines_ < arch::routines().size());
}

void Patcher::leave_probe_code(Address& pc, Address& sp) const {
    const Patch* const patch = patch_at(pc);
    if (!patch) return;
    const auto offset = static_cast<std::uint32_t>(pc - patch->record.code_address());
    const auto& step = std::ranges::upper_bound(patch->steps, offset, {}, &arch::Trampoline::Step::at)[-1];
    sp += arch::stack_depth(code_bytes(patch->record.code).subspan(step.at, offset - step.at));
    pc = patch->bias + step.original;
}

} // namespace pleat
