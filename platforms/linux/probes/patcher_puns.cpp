#include "platforms/linux/probes/patcher.hpp"

namespace pleat {

using x86::Code;
using x86::Duty;
using x86::far_jump_size;
using x86::jump;
using x86::Offset;
using x86::Region;

void Patcher::put_in_puns(Standstill& standstill, std::vector<Failure>& failures) {
    for (auto& [begin, module] : modules_) {
        for (auto& [site, pun] : module.puns) {
            if (pun.landing != 0 || put_in(standstill, site, pun)) continue;
            const Region& region = pun.patch->layout.regions[pun.region];
            if (region.end - region.begin() == 1 && divert(standstill, module, site + 1) &&
                put_in(standstill, site, pun))
                continue;
            const Spot spot = pun.patch->spot;
            if (spot.function->size == 1 && module.probed_in_callers.insert(spot.function).second) {
                failures.push_back({spot, true, nullptr});
                continue;
            }
            const x86::Layout& layout = pun.patch->layout;
            const bool at_entry = std::ranges::any_of(region.instructions, [&](const auto& one) {
                return layout.has(one.address, Duty::entry) || layout.has(one.address, Duty::loop);
            });
            failures.push_back(no_room(spot, at_entry));
        }
    }
}

/// The bytes after the region fix the upper part of the jump's distance. Prefixes shift which bytes those are.
bool Patcher::put_in(Standstill& standstill, Address site, Pun& pun) {
    const Region& region = pun.patch->layout.regions[pun.region];
    const std::uint32_t size = region.end - region.begin();
    for (std::uint32_t prefixes = 0; prefixes < size; ++prefixes) {
        const Address after = site + prefixes + x86::jump_size;
        const std::uint32_t free_bits = (size - prefixes - 1) * 8;
        const auto present = static_cast<Offset>(standstill.process().read_word(after - sizeof(Offset)).value_or(0));
        const Address first =
            after + static_cast<Address>(static_cast<std::int32_t>(present >> free_bits << free_bits));
        const auto landing = add_far_jump(standstill, first, Address{1} << free_bits,
                                          pun.patch->code_address + pun.patch->starts[pun.region]);
        if (!landing) continue;
        standstill.apply({{{site, size, Site::Kind::pun},
                           (Code(prefixes, '\x2e') + jump(site + prefixes, *landing)).substr(0, size)}});
        pun.landing = *landing;
        return true;
    }
    return false;
}

/// A pun of one byte leads wherever the next four say. If those are a probe's jump, a detour changes them to bytes
/// that lead both far upwards, where even a program at a fixed address has room.
bool Patcher::divert(Standstill& standstill, PatchedModule& module, Address site) {
    constexpr Address distance = 0x7c7e'0000, choices = 0x1'0000;
    const auto destination = standstill.jump_target(site);
    if (!destination || !patch_at(*destination) || standstill.is_original(site, x86::jump_size)) return false;
    const auto landing = add_far_jump(standstill, site + x86::jump_size + distance, choices, *destination);
    if (!landing) return false;
    standstill.apply({{{site, x86::jump_size, Site::Kind::jump}, jump(site, *landing)}});
    module.detours[site] = {*landing, *destination};
    return true;
}

/// At `first`, or one of the `choices` addresses from there on.
std::optional<Address> Patcher::add_far_jump(Standstill& standstill, Address first, Address choices,
                                             Address destination) {
    const auto place = memory_.allocate(standstill, far_jump_size, {first, first + choices - 1, 1}, first);
    if (place) standstill.process().write(*place, code_bytes(x86::far_jump(destination)));
    return place;
}

} // namespace pleat
