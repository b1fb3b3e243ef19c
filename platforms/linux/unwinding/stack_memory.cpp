#include "platforms/linux/unwinding/stack_memory.hpp"

#include <algorithm>
#include <cstring>

namespace pleat {
namespace {

constexpr Address word = sizeof(Address);
/// A search may go downwards.
constexpr Address window_alignment = 512;

} // namespace

MemoryReader stack_reader(StackCopy copy, MemoryReader memory) {
    return [copy, memory = std::move(memory)](Address address, std::span<std::uint8_t> bytes) {
        const std::span<const std::byte> copied = std::as_bytes(copy.words);
        const Address offset = address - copy.top;
        if (offset >= copied.size() || bytes.size() > copied.size() - offset) return memory(address, bytes);
        std::memcpy(bytes.data(), &copied[offset], bytes.size());
        return bytes.size();
    };
}

std::optional<Address> StackMemory::at(Address address) {
    if (address % word != 0) return std::nullopt;
    if (copy_.holds(address)) return copy_.words[(address - copy_.top) / word];
    const auto is_in_window = [&] { return (address - window_start_) / word < window_size_; };
    if (!is_in_window()) {
        window_start_ = address & -window_alignment;
        window_size_ =
            memory_(window_start_, {reinterpret_cast<std::uint8_t*>(window_.data()), next_read_ * word}) / word;
        next_read_ = std::min(2 * next_read_, window_.size());
        if (!is_in_window()) return std::nullopt;
    }
    outran_copy_ = true;
    return window_[(address - window_start_) / word];
}

std::size_t StackMemory::read(Address address, std::span<std::uint8_t> bytes) {
    std::size_t done = 0;
    while (done < bytes.size()) {
        const Address skipped = (address + done) % word;
        const std::optional<Address> value = at(address + done - skipped);
        if (!value) break;
        const std::size_t size = std::min(word - skipped, bytes.size() - done);
        std::memcpy(&bytes[done], reinterpret_cast<const std::uint8_t*>(&*value) + skipped, size);
        done += size;
    }
    return done;
}

} // namespace pleat
