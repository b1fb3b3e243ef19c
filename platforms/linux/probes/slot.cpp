#include "platforms/linux/probes/slot.hpp"

#include <algorithm>
#include <unistd.h>

namespace pleat {

std::vector<Slot::Stretch> Slot::written() const {
    const auto size = static_cast<x86::Cell>(bytes_.size());
    if (size <= largest_read_whole) return {{0, size}};
    // Where there is no more data, lseek's -1 comes out as the slot's end too.
    const auto next = [&](x86::Cell from, int kind) {
        const auto found = static_cast<std::size_t>(lseek(file_, static_cast<off_t>(offset_ + from), kind));
        return static_cast<x86::Cell>(std::min<std::size_t>(found - offset_, size));
    };
    std::vector<Stretch> stretches;
    for (x86::Cell at = 0; (at = next(at, SEEK_DATA)) < size; at = stretches.back().end)
        stretches.push_back({at, next(at, SEEK_HOLE)});
    return stretches;
}

Slot::Copy Slot::copy() const {
    Copy copy;
    for (const auto [begin, end] : written()) copy[begin].assign(bytes_.begin() + begin, bytes_.begin() + end);
    return copy;
}

void Slot::assign(const Copy& copy) const {
    for (const auto [begin, end] : written()) std::fill(bytes_.begin() + begin, bytes_.begin() + end, 0);
    for (const auto& [begin, bytes] : copy) std::ranges::copy(bytes, bytes_.begin() + begin);
}

} // namespace pleat
