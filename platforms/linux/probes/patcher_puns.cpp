#include "platforms/linux/probes/patcher.hpp"

namespace pleat {

using arch::Code;
using arch::far_jump_size;
using arch::jump;
using arch::Offset;
using arch::PointKind;
using arch::Region;

/// A pun's jump takes in the bytes after it, so it must be out while those change. put_in_puns() puts it back.
void Patcher::take_out_puns_before(AllStop& all_stop, Address module_begin, Site site) {
    PatchedModule& module = modules_.at(module_begin);
    for (auto entry = module.puns.lower_bound(site.address - site.jump.size());
         entry != module.puns.end() && entry->first < site.address; ++entry) {
        auto& [address, pun] = *entry;
        if (pun.landing == 0) continue;
        const Patch& patch = *module.patches.at(pun.function);
        const Site own = *std::ranges::find(patch.record.sites, address, &Site::address);
        if (own.state(all_stop.code()) != Site::State::patched) continue;
        take_out_puns_before(all_stop, module_begin, own);
        release_far_jump(all_stop, pun.landing, patch.start_of(pun.region));
        pun.landing = 0;
        unplaced_puns_[address] = module_begin;
        all_stop.restore({own});
    }
}

void Patcher::release_far_jump(AllStop& all_stop, Address landing, Address destination) {
    for (const Position& position : all_stop.positions())
        if (position.pc == landing) all_stop.move(position, destination);
    memory_.release(landing, far_jump_size);
}

void Patcher::put_in_puns(AllStop& all_stop, std::vector<Failure>& failures) {
    for (const auto& [site, module_begin] : std::exchange(unplaced_puns_, {})) {
        PatchedModule& module = modules_.at(module_begin);
        Pun& pun = module.puns.at(site);
        if (put_in(all_stop, module, site, pun)) continue;
        const Shared patch = module.patches.at(pun.function);
        const Region& region = patch->layout.regions[pun.region];
        if (region.end - region.begin() == 1 && divert(all_stop, module, site + 1) &&
            put_in(all_stop, module, site, pun))
            continue;
        if (pun.function->size == 1 && module.probed_in_callers.insert(pun.function).second) {
            failures.push_back({patch->instance, true, nullptr});
            continue;
        }
        const bool at_entry = std::ranges::any_of(region.instructions, [&](const auto& one) {
            return patch->layout.has(one.address, PointKind::entry) || patch->layout.has(one.address, PointKind::loop);
        });
        failures.push_back(no_room(patch->instance, at_entry));
    }
}

/// The record comes first, so that a later daemon knows every jump.
void Patcher::set_jump(AllStop& all_stop, FunctionInstance instance, Address site, const Code& jump) {
    Shared& current = modules_.at(instance.module).patches.at(instance.function);
    const auto patch = std::make_shared<Patch>(*current);
    Site& changed = *std::ranges::find(patch->record.sites, site, &Site::address);
    changed.set_jump(jump);
    const Code head = patch->record.encode().substr(0, patch->record.code_address() - patch->record.address);
    all_stop.process().write(patch->record.address, code_bytes(head));
    all_stop.apply({changed});
    blocks_[patch->record.address] = patch;
    current = patch;
}

bool Patcher::put_in(AllStop& all_stop, PatchedModule& module, Address site, Pun& pun) {
    const Shared patch = module.patches.at(pun.function);
    const Region& region = patch->layout.regions[pun.region];
    const auto read_word = [&](Address address) { return all_stop.process().read_word(address).value_or(0); };
    for (const auto& [prefix, window] : arch::pun_choices(site, region.end - region.begin(), read_word)) {
        const auto landing = add_far_jump(all_stop, window, patch->start_of(pun.region));
        if (!landing) continue;
        set_jump(all_stop, patch->instance, site, prefix + jump(site + prefix.size(), *landing));
        pun.landing = *landing;
        return true;
    }
    return false;
}

/// A one-byte pun takes its whole distance from the bytes that follow. If those begin another probe's jump, this routes
/// that jump through a detour, which changes them.
bool Patcher::divert(AllStop& all_stop, PatchedModule& module, Address site) {

    const auto destination = all_stop.jump_target(site);
    const Patch* const owner = destination ? patch_at(*destination) : nullptr;
    const auto is_here = [&](const Site& one) { return one.address == site && one.size == arch::jump_size; };
    if (!owner || std::ranges::none_of(owner->record.sites, is_here) ||
        !module.patches.contains(owner->instance.function))
        return false;
    const auto landing = add_far_jump(all_stop, arch::detour_window(site), *destination);
    if (!landing) return false;
    set_jump(all_stop, owner->instance, site, jump(site, *landing));
    module.detours[site] = {*landing, *destination};
    return true;
}

std::optional<Address> Patcher::add_far_jump(AllStop& all_stop, arch::JumpWindow window, Address destination) {
    const auto place =
        memory_.allocate(all_stop, far_jump_size, {window.first, window.first + window.count - 1, 1}, window.first);
    if (place) all_stop.process().write(*place, code_bytes(arch::far_jump(destination)));
    return place;
}

} // namespace pleat
