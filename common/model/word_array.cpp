#include "common/model/word_array.hpp"

#include <algorithm>

namespace pleat {

namespace {
// Buckets fill slowly and histograms are many, so a vector's doubling would waste more than it saves.
constexpr std::size_t growth_step = 16;
} // namespace

void WordArray::make_room(std::size_t more) {
    const std::size_t wanted = size() + more;
    if (wanted << wide_ <= cells_.capacity()) return;
    // Narrow words can afford to be copied less often.
    cells_.reserve(std::max(wanted, size() + std::max(growth_step, size() / (wide_ ? 64 : 4))) << wide_);
}

void WordArray::pad(std::size_t before, std::size_t after) {
    make_room(before + after);
    cells_.insert(cells_.begin(), before << wide_, 0);
    cells_.resize(cells_.size() + (after << wide_));
}

void WordArray::write(std::size_t index, std::span<const std::int64_t> words) {
    if (!wide_ && !std::all_of(words.begin(), words.end(), [](std::int64_t word) { return is_narrow(word); })) widen();
    if (wide_)
        std::memcpy(&cells_[2 * index], words.data(), words.size_bytes());
    else
        std::copy(words.begin(), words.end(), &cells_[index]);
}

void WordArray::read(std::size_t index, std::span<std::int64_t> words) const {
    if (wide_)
        std::memcpy(words.data(), &cells_[2 * index], words.size_bytes());
    else
        std::copy_n(&cells_[index], words.size(), words.begin());
}

void WordArray::widen() {
    WordArray wider;
    wider.wide_ = true;
    wider.pad(0, size());
    for (std::size_t index = 0; index < size(); ++index) wider.set(index, cells_[index]);
    *this = std::move(wider);
}

} // namespace pleat
