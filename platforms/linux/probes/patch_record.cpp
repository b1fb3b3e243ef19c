#include "platforms/linux/probes/patch_record.hpp"

#include <cstring>
#include <zlib.h>

namespace pleat {
namespace {

using arch::Code;
using HookRange = arch::Trampoline::HookRange;
using State = Site::State;

/// The sites, the hooks' ranges and the code follow it.
struct Head {
    static constexpr std::uint64_t expected_magic = 0x6863'7470'2d74'6c70; // "plt-ptch"

    std::uint64_t magic = expected_magic;
    std::uint32_t sites = 0;
    std::uint32_t hooks = 0;
    std::uint32_t code_size = 0;
    std::uint32_t code_checksum = 0;
};

std::size_t code_offset(std::size_t sites, std::size_t hooks) {
    const std::size_t size = sizeof(Head) + sites * sizeof(Site) + hooks * sizeof(HookRange);
    return (size + PatchRecord::alignment - 1) & -PatchRecord::alignment;
}

std::uint32_t checksum_of(const Code& code) {
    return static_cast<std::uint32_t>(adler32_z(1, code_bytes(code).data(), code.size()));
}

template <class Item>
std::vector<Item> take_items(std::string_view& bytes, std::size_t count) {
    std::vector<Item> items(count);
    std::copy_n(bytes.data(), count * sizeof(Item), reinterpret_cast<char*>(items.data()));
    bytes.remove_prefix(count * sizeof(Item));
    return items;
}

template <class Item>
void append_items(Code& bytes, std::span<const Item> items) {
    bytes.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

} // namespace

Code read_code(const Process& process, Address address, std::size_t size) {
    Code code(size, '\0');
    code.resize(process.read(address, {reinterpret_cast<std::uint8_t*>(code.data()), size}));
    return code;
}

std::string_view CodeReader::at(Address address, std::size_t size) {
    if (address < begin_ || address + size > begin_ + bytes_.size()) {
        begin_ = address & PAGE_MASK;
        bytes_ = read_code(process_, begin_, ((address + size + PAGE_SIZE - 1) & PAGE_MASK) - begin_);
    }
    return std::string_view(bytes_).substr(std::min(address - begin_, bytes_.size()), size);
}

void Site::set_jump(std::string_view bytes) {
    jump_size = static_cast<std::uint8_t>(bytes.copy(jump.data(), jump.size()));
}

State Site::state(CodeReader& code) const {
    if (jump_size != 0 && code.at(address, jump_size) == std::string_view(jump.data(), jump_size))
        return State::patched;
    const std::string_view present = code.at(address, size);
    if (present.empty()) return State::unmapped;
    return present == original_bytes() ? State::original : State::overwritten;
}

std::optional<PatchRecord> PatchRecord::decode(Address address, std::string_view bytes) {
    Head head;
    if (bytes.size() < sizeof head) return std::nullopt;
    std::memcpy(&head, bytes.data(), sizeof head);
    const std::size_t code_at = code_offset(head.sites, head.hooks);
    if (head.magic != Head::expected_magic || code_at + head.code_size > bytes.size()) return std::nullopt;

    PatchRecord record{.address = address, .code = Code(bytes.substr(code_at, head.code_size))};
    bytes.remove_prefix(sizeof head);
    record.sites = take_items<Site>(bytes, head.sites);
    record.hooks = take_items<HookRange>(bytes, head.hooks);
    record.code_was_changed = checksum_of(record.code) != head.code_checksum;
    const auto is_damaged = [](const Site& site) {
        return site.size > site.original.size() || site.jump_size > site.jump.size();
    };
    const auto is_outside = [&](HookRange hook) { return hook.at + std::size_t{arch::jump_size} > head.code_size; };
    if (std::ranges::any_of(record.sites, is_damaged) || std::ranges::any_of(record.hooks, is_outside))
        return std::nullopt;
    return record;
}

Code PatchRecord::encode() const {
    const Head head{.sites = static_cast<std::uint32_t>(sites.size()),
                    .hooks = static_cast<std::uint32_t>(hooks.size()),
                    .code_size = static_cast<std::uint32_t>(code.size()),
                    .code_checksum = checksum_of(code)};
    Code bytes;
    bytes.reserve(size());
    append_items<Head>(bytes, {&head, 1});
    append_items<Site>(bytes, sites);
    append_items<HookRange>(bytes, hooks);
    bytes.resize(code_address() - address);
    bytes += code;
    bytes.resize(size());
    return bytes;
}

Address PatchRecord::code_address() const { return address + code_offset(sites.size(), hooks.size()); }
std::size_t PatchRecord::size() const { return (code_address() - address + code.size() + alignment - 1) & -alignment; }

PatchRecord::Condition PatchRecord::condition_of_sites(CodeReader& program) const {
    Condition worst = Condition::intact;
    for (const Site& site : sites) {
        const State state = site.jump_size == 0 ? State::patched : site.state(program);
        if (state == State::overwritten) return Condition::overwritten;
        if (state == State::original) worst = Condition::dropped;
    }
    return worst;
}

PatchRecord::Condition PatchRecord::condition(CodeReader& program) const {
    return code_was_changed ? Condition::hooked : condition_of_sites(program);
}

std::vector<Site> PatchRecord::removable_sites(CodeReader& program) const {
    if (code_was_changed) return {};
    std::vector<Site> removable;
    bool needs_landings = false;
    for (std::size_t i = 0; i < sites.size(); ++i) {
        const State state = sites[i].state(program);
        const bool is_hop = sites[i].kind == Site::Kind::hop && i + 1 < sites.size();
        needs_landings |= is_hop && state == State::overwritten;
        // Two bytes alone could match by chance in another library that has taken the place.
        if (is_hop && sites[i + 1].state(program) == State::overwritten) continue;
        if (state == State::patched) removable.push_back(sites[i]);
    }
    // A copy of the hop leads to its landing, for which a jump may have made room.
    if (needs_landings) std::erase_if(removable, [](const Site& site) { return site.kind <= Site::Kind::landing; });
    return removable;
}

bool PatchRecord::has_far_jumps() const {
    return std::ranges::any_of(sites, [&](const Site& site) {
        const Address target = arch::jump_target(site.address, {site.jump.data(), site.jump.size()}).value_or(0);
        return site.kind == Site::Kind::pun || (site.kind != Site::Kind::hop && target - address >= size());
    });
}

void PatchRecord::disarm() {
    for (const auto [at, size] : hooks) code.replace(at, arch::jump_size, arch::jump(at, at + size));
}

} // namespace pleat
