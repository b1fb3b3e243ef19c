#include "platforms/linux/probes/patcher.hpp"

#include "common/error.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/x86_64/probe_code.hpp"

namespace pleat {
namespace {

using x86::Code;
using x86::Duty;
using x86::far_jump_size;
using x86::jump;
using x86::Offset;
using x86::Region;

constexpr Address reach = (Address{1} << 31) - (16 << 20);
constexpr std::size_t known_table_size = sizeof(Address) << KNOWN_BITS;

std::vector<Site> sites_of(const x86::Layout& layout, Address bias) {
    std::vector<Site> sites;
    for (const Region& region : layout.regions) {
        const Address begin = bias + region.begin();
        if (region.link == Region::Link::jump) sites.push_back({begin, x86::jump_size, Site::Kind::jump});
        if (region.link == Region::Link::pun) sites.push_back({begin, region.end - region.begin(), Site::Kind::pun});
        if (region.link != Region::Link::hop) continue;
        sites.push_back({begin, x86::hop_size, Site::Kind::hop});
        sites.push_back({bias + region.landing, x86::jump_size, Site::Kind::landing});
    }
    return sites;
}

/// glibc turns one on, if asked to, only after the first probes are in.
bool may_have_shadow_stack(const Process& process) {
    const std::string status = proc_text(process.any_thread(), "status");
    const std::string environment = proc_text(process.any_thread(), "environ");
    return status_field(status, "x86_Thread_features").find("shstk") != status.npos ||
           variable_in(environment, "GLIBC_TUNABLES").value_or("").find("SHSTK") != environment.npos;
}

bool moves_call(const x86::Layout& layout) {
    return std::ranges::any_of(layout.regions, [](const Region& region) {
        return std::ranges::any_of(region.instructions, &x86::Instruction::is_call);
    });
}

/// What a block begins with.
Code record_of(const std::vector<Site>& sites) {
    Code record = x86::little_endian(RecordHead{RecordHead::sites_magic, sites.size()});
    for (const Site& site : sites) record += x86::little_endian(site);
    return record;
}

std::size_t block_size(std::size_t used) { return (used + sizeof(RecordHead) - 1) & -sizeof(RecordHead); }

/// Whether the process has the file's bytes wherever the layout would write or copy from.
bool untouched(Standstill& standstill, const x86::Layout& layout, Address bias) {
    return std::ranges::all_of(layout.regions, [&](const Region& region) {
        return standstill.is_original(bias + region.begin(), region.end - region.begin()) &&
               (region.link != Region::Link::hop || standstill.is_original(bias + region.landing, x86::jump_size));
    });
}

} // namespace

Patcher::Failure Patcher::no_room(Spot spot, bool at_entry) {
    return {spot, at_entry,
            at_entry ? "there is no room for a jump at its entry" : "there is no room for a jump at one of its exits"};
}

std::size_t Patcher::Patch::size() const { return block_size(code_address - block + code.size()); }

void Patcher::add_module(const LoadedModule& loaded, std::shared_ptr<x86::CodeMap> map) {
    modules_[loaded.begin] = {loaded, std::move(map)};
}

void Patcher::forget_module(Address begin) {
    const auto module = modules_.extract(begin);
    for (const auto& [site, pun] : module.mapped().puns)
        if (pun.landing != 0) memory_.release(pun.landing, far_jump_size);
    for (const auto& [site, detour] : module.mapped().detours) memory_.release(detour.landing, far_jump_size);
    for (const auto& [function, patch] : module.mapped().patches) retired_.push_back(patch);
    for (Shared& patch : retired_) {
        if (patch->spot.module != begin) continue;
        auto remains = std::make_shared<Patch>(*patch);
        remains->layout = {}; // it points into the module's code map
        patch = blocks_[patch->block] = std::move(remains);
    }
}

Address Patcher::routines(Standstill& standstill) {
    if (routines_ != 0) return routines_;
    const Code code = x86::routines();
    // Beside the libraries, where the loader's probe needs an arena anyway.
    const Address near = standstill.process().space.modules().back().begin;
    const auto address = memory_.allocate(standstill, code.size() + known_table_size, {0, near}, near);
    if (!address) fail("it has no room for the probes' code");
    standstill.process().write(*address, code_bytes(code));
    return routines_ = *address;
}

Mapping Patcher::apply(Standstill& standstill, const std::vector<Change>& changes, std::vector<Failure>& failures) {
    take_out(standstill, changes);
    collect_retired(standstill);
    std::vector<x86::Layout> layouts = plan(changes, failures);
    std::vector<Shared> patches;
    Mapping changed{~Address{0}, 0};
    for (std::size_t i = 0; i < changes.size(); ++i) {
        const LoadedModule& loaded = modules_.at(changes[i].spot.module).loaded;
        changed = {std::min(changed.begin, loaded.begin), std::max(changed.end, loaded.end)};
        if (layouts[i].regions.empty()) continue;
        if (Shared patch = build(standstill, changes[i], std::move(layouts[i]), failures))
            patches.push_back(std::move(patch));
    }
    put_in(standstill, patches);
    put_in_puns(standstill, failures);
    return changed;
}

/// All of a module's puns go too, since any change may be to bytes that they take in.
void Patcher::take_out(Standstill& standstill, const std::vector<Change>& changes) {
    std::vector<Site> sites;
    std::map<Address, Address> landings;
    std::set<Address> changed_modules;
    for (const Change& change : changes) {
        PatchedModule& module = modules_.at(change.spot.module);
        if (changed_modules.insert(change.spot.module).second) {
            for (auto& [site, pun] : module.puns) {
                if (pun.landing == 0) continue;
                const Region& region = pun.patch->layout.regions[pun.region];
                sites.push_back({site, region.end - region.begin(), Site::Kind::pun});
                memory_.release(pun.landing, far_jump_size);
                landings[std::exchange(pun.landing, 0)] = pun.patch->code_address + pun.patch->starts[pun.region];
            }
        }
        const auto old = module.patches.extract(change.spot.function);
        if (!old) continue;
        module.claims.give_back(old.mapped()->layout);
        for (const Site& site : old.mapped()->sites) {
            sites.push_back(site);
            module.puns.erase(site.address);
            if (const auto detour = module.detours.extract(site.address)) {
                memory_.release(detour.mapped().landing, far_jump_size);
                landings[detour.mapped().landing] = detour.mapped().destination;
            }
        }
        retired_.push_back(old.mapped());
    }
    if (sites.empty()) return;
    for (const Position& position : landings.empty() ? std::vector<Position>() : standstill.positions())
        if (const auto landing = landings.find(position.pc); landing != landings.end())
            standstill.move(position, landing->second);
    standstill.restore(sites);
}

/// Frees replaced code that no thread is in. The rest leads back to places that must stay as they are.
void Patcher::collect_retired(Standstill& standstill) {
    for (auto& [begin, module] : modules_) module.claims.seams.clear();
    if (retired_.empty()) return;
    std::set<const Patch*> busy;
    for (const Position& position : standstill.positions()) {
        busy.insert(patch_at(position.pc));
        if (position.pc - routines_ >= x86::routines().size()) continue;
        // It will return to a trampoline, whose address is among the top words of its stack.
        for (Address at = position.sp; at < position.sp + 12 * sizeof(Address); at += sizeof(Address))
            busy.insert(patch_at(standstill.process().read_word(at).value_or(0)));
    }
    std::erase_if(retired_, [&](const Shared& patch) {
        standstill.process().write(patch->block, bytes_of(RecordHead{}));
        if (busy.contains(patch.get())) {
            for (const Region& region : patch->layout.regions)
                modules_.at(patch->spot.module).claims.seams.insert(region.instructions.back().end());
            return false;
        }
        memory_.release(patch->block, patch->size());
        blocks_.erase(patch->block);
        return true;
    });
}

/// Entries first, in all the functions, since they have the least choice of place.
std::vector<x86::Layout> Patcher::plan(const std::vector<Change>& changes, std::vector<Failure>& failures) {
    std::vector<x86::Layout> layouts(changes.size());
    std::vector<bool> failed(changes.size());
    for (const bool at_entry : {true, false}) {
        for (std::size_t i = 0; i < changes.size(); ++i) {
            const auto& [spot, hooks] = changes[i];
            PatchedModule& module = modules_.at(spot.module);
            x86::Planner planner(*module.map, *spot.function, module.claims, layouts[i]);
            const bool in_callers = module.probed_in_callers.contains(spot.function);
            const auto add = [&] {
                if (in_callers) return at_entry || (hooks.entry.empty() && hooks.exit.empty()) || planner.add_ways_in();
                return at_entry ? hooks.entry.empty() || planner.add_entry()
                                : hooks.exit.empty() || planner.add_exits();
            };
            if (failed[i] || add()) {
                if (at_entry || failed[i] || hooks.stack_cut.before.empty()) continue;
                // Without this probe the daemon still finds abandoned timers, only later.
                for (const Offset cut : module.map->landmarks().stack_cuts())
                    if (cut - spot.function->address < spot.function->size) planner.add(cut, Duty::stack_cut);
                continue;
            }
            failures.push_back(no_room(spot, in_callers ? !hooks.entry.empty() : at_entry));
            module.claims.give_back(std::exchange(layouts[i], {}));
            failed[i] = true;
        }
    }
    return layouts;
}

Patcher::Shared Patcher::build(Standstill& standstill, const Change& change, x86::Layout layout,
                               std::vector<Failure>& failures) {
    PatchedModule& module = modules_.at(change.spot.module);
    const LoadedModule& loaded = module.loaded;
    const auto refuse = [&](const char* reason) {
        failures.push_back({change.spot, !change.hooks.entry.empty(), reason});
        module.claims.give_back(layout);
        return nullptr;
    };
    if (!untouched(standstill, layout, loaded.bias)) return refuse("something else has changed its code");

    if (moves_call(layout)) {
        if (!shadow_stack_) shadow_stack_ = may_have_shadow_stack(standstill.process());
        if (*shadow_stack_) return refuse("one of its calls would have to move, which a shadow stack forbids");
    }

    const x86::Trampoline trampoline(*module.map, loaded.bias, layout, change.hooks);
    Patch patch{.spot = change.spot, .bias = loaded.bias, .sites = sites_of(layout, loaded.bias)};
    const std::size_t record_size = record_of(patch.sites).size();
    const auto block = memory_.allocate(standstill, block_size(record_size + trampoline.size()),
                                        {loaded.end - std::min(loaded.end, reach), loaded.begin + reach}, loaded.begin);
    if (!block) return refuse("there is no free memory near its module");

    patch.block = *block;
    patch.code_address = *block + record_size;
    patch.code = trampoline.placed_at(patch.code_address);
    patch.starts = trampoline.starts();
    patch.steps = trampoline.steps();
    patch.layout = std::move(layout);
    return module.patches[change.spot.function] = blocks_[*block] = std::make_shared<Patch>(std::move(patch));
}

/// Those that follow each other go in one write.
void Patcher::write_blocks(const Process& process, const std::vector<Shared>& patches) {
    constexpr std::size_t longest_write = 1 << 20;
    Address begin = 0;
    Code bytes;
    for (const Shared& patch : patches) {
        if (patch->block != begin + bytes.size() || bytes.size() > longest_write) {
            if (!bytes.empty()) process.write(begin, code_bytes(bytes));
            begin = patch->block;
            bytes.clear();
        }
        bytes += record_of(patch->sites) + patch->code;
        bytes.resize(block_size(bytes.size()));
    }
    process.write(begin, code_bytes(bytes));
}

void Patcher::put_in(Standstill& standstill, const std::vector<Shared>& patches) {
    if (patches.empty()) return;
    write_blocks(standstill.process(), patches);
    std::vector<Position> positions = standstill.positions();
    std::ranges::sort(positions, {}, &Position::pc);
    std::vector<Edit> edits;
    for (const Shared& patch : patches) {
        for (std::size_t i = 0; i < patch->layout.regions.size(); ++i) {
            const Region& region = patch->layout.regions[i];
            const Address begin = patch->bias + region.begin(), start = patch->code_address + patch->starts[i];
            // Threads that stand among the moved instructions move with them.
            for (auto position = std::ranges::upper_bound(positions, begin, {}, &Position::pc);
                 position != positions.end() && position->pc < patch->bias + region.instructions.back().end();
                 ++position) {
                const auto step = std::ranges::find_if(patch->steps, [&](const auto& one) {
                    return one.at >= patch->starts[i] && patch->bias + one.original == position->pc;
                });
                if (step != patch->steps.end()) standstill.move(*position, patch->code_address + step->at);
            }
            const Address landing = patch->bias + region.landing;
            switch (region.link) {
            case Region::Link::jump:
                edits.push_back({{begin, x86::jump_size, Site::Kind::jump}, jump(begin, start)});
                break;
            case Region::Link::hop:
                edits.push_back({{landing, x86::jump_size, Site::Kind::landing}, jump(landing, start)});
                edits.push_back({{begin, x86::hop_size, Site::Kind::hop},
                                 {'\xeb', static_cast<char>(landing - begin - x86::hop_size)}});
                break;
            case Region::Link::pun: modules_.at(patch->spot.module).puns[begin] = {patch, i}; break;
            }
        }
    }
    standstill.apply(std::move(edits));
}

const Patcher::Patch* Patcher::patch_at(Address pc) const {
    const auto after = blocks_.upper_bound(pc);
    if (after == blocks_.begin()) return nullptr;
    const Patch& patch = *std::prev(after)->second;
    return pc - patch.code_address < patch.code.size() ? &patch : nullptr;
}

bool Patcher::is_probe_code(Address pc) const {
    return patch_at(pc) || (routines_ != 0 && pc - routines_ < x86::routines().size());
}

void Patcher::leave_probe_code(Address& pc, Address& sp) const {
    const Patch* const patch = patch_at(pc);
    if (!patch) return;
    const auto offset = static_cast<std::uint32_t>(pc - patch->code_address);
    const auto& step = std::ranges::upper_bound(patch->steps, offset, {}, &x86::Trampoline::Step::at)[-1];
    sp += x86::stack_depth(code_bytes(patch->code).subspan(step.at, offset - step.at));
    pc = patch->bias + step.original;
}

} // namespace pleat
