#include "platforms/runtimes/cpython/memory_view.hpp"

#include <algorithm>
#include <cstring>

namespace pleat::cpython {

bool MemoryView::read(Address address, std::span<std::uint8_t> bytes) {
    if (bytes.size() > block_size) {
        reads_left_ -= static_cast<int>(bytes.size() / block_size);
        return !is_spent() && memory_(address, bytes) == bytes.size();
    }
    while (!bytes.empty()) {
        const Address offset = address % block_size, start = address - offset;
        if (start == 0) return false;
        if (starts_[last_used_] != start) {
            const auto kept = std::ranges::find(starts_, start);
            if (kept != starts_.end()) {
                last_used_ = static_cast<std::size_t>(kept - starts_.begin());
            } else {
                if (is_spent()) return false;
                --reads_left_;
                starts_[oldest_] = 0;
                if (memory_(start, bytes_[oldest_]) != block_size) return false;
                starts_[oldest_] = start;
                last_used_ = oldest_;
                oldest_ = (oldest_ + 1) % blocks;
            }
        }
        const std::size_t part = std::min<std::size_t>(bytes.size(), block_size - offset);
        std::memcpy(bytes.data(), &bytes_[last_used_][offset], part);
        bytes = bytes.subspan(part);
        address += part;
    }
    return true;
}

} // namespace pleat::cpython
