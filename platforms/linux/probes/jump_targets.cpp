#include "platforms/linux/probes/jump_targets.hpp"

namespace pleat {
namespace {

constexpr Address not_followed = Address{1} << 63;

} // namespace

void JumpTargets::write_table(const Process& process, const DataMemory& data_memory) const {
    std::vector<Address> words(1 + size_);
    words[0] = size_ - 1;
    for (const auto& [index, entry] : entries_) words[1 + index] = entry;
    process.write(address(data_memory),
                  {reinterpret_cast<const std::uint8_t*>(words.data()), std::span(words).size_bytes()});
}

void JumpTargets::write_all(const Process& process, const DataMemory& data_memory) const {
    if (moved_by_ == 0) return write_table(process, data_memory);
    process.write(data_memory.control_page() + CONTROL_TARGETS, bytes_of(moved_by_));
}

void JumpTargets::add(const Process& process, const DataMemory& data_memory, Address target, bool followed) {
    if (is_full()) clear(process, data_memory);
    // Each entry on the way is written, as a child lacks those that were added while it was being forked.
    for (std::size_t index = static_cast<std::uint32_t>(target * KNOWN_FACTOR) >> KNOWN_SHIFT;; ++index) {
        Address& entry = entries_[index % size_];
        const bool found = entry == 0 || (entry & ~not_followed) == target;
        if (found) entry = followed ? target : target | not_followed;
        process.write(address(data_memory) + (1 + index % size_) * sizeof entry, bytes_of(entry));
        if (found) return;
    }
}

void JumpTargets::clear(const Process& process, const DataMemory& data_memory) {
    if (entries_.empty()) return;
    entries_.clear();
    write_table(process, data_memory);
}

void JumpTargets::grow(RemoteSyscalls& remote, const Process& process, DataMemory& data_memory) {
    const std::size_t size = std::min(8 * size_, most_entries);
    const Address table = data_memory.map(remote, process, (1 + size) * sizeof(Address));
    moved_by_ += table - address(data_memory);
    size_ = size;
    entries_.clear();
    write_table(process, data_memory);
    write_all(process, data_memory);
}

} // namespace pleat
