#include "platforms/linux/probes/jump_targets.hpp"

namespace pleat {
namespace {

constexpr Address not_followed = Address{1} << 63;

} // namespace

void JumpTargets::write_table(const Process& process, const Slab& slab) const {
    std::vector<Address> words(1 + size_);
    words[0] = size_ - 1;
    for (const auto& [index, entry] : entries_) words[1 + index] = entry;
    process.write(address(slab), {reinterpret_cast<const std::uint8_t*>(words.data()), std::span(words).size_bytes()});
}

void JumpTargets::write_all(const Process& process, const Slab& slab) const {
    if (moved_by_ == 0) return write_table(process, slab);
    process.write(slab.control_page() + CONTROL_TARGETS, bytes_of(moved_by_));
}

void JumpTargets::add(const Process& process, const Slab& slab, Address target, bool followed) {
    if (is_full()) clear(process, slab);
    // Each entry on the way is written, as a child lacks those that were added while it was being forked.
    for (std::size_t index = static_cast<std::uint32_t>(target * KNOWN_FACTOR) >> KNOWN_SHIFT;; ++index) {
        Address& entry = entries_[index % size_];
        const bool found = entry == 0 || (entry & ~not_followed) == target;
        if (found) entry = followed ? target : target | not_followed;
        process.write(address(slab) + (1 + index % size_) * sizeof entry, bytes_of(entry));
        if (found) return;
    }
}

void JumpTargets::clear(const Process& process, const Slab& slab) {
    if (entries_.empty()) return;
    entries_.clear();
    write_table(process, slab);
}

void JumpTargets::grow(Errand& errand, const Process& process, Slab& slab) {
    const std::size_t size = std::min(8 * size_, most_entries);
    const Address table = slab.map(errand, process, (1 + size) * sizeof(Address));
    moved_by_ += table - address(slab);
    size_ = size;
    entries_.clear();
    write_table(process, slab);
    write_all(process, slab);
}

} // namespace pleat
