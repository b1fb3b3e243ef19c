#include "common/word_array.hpp"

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
    cells_.reserve((wanted + std::max(growth_step, wanted / (wide_ ? 64 : 4)) - 1) << wide_);
}

void WordArray::pad(std::size_t before, std::size_t after) {
    make_room(before + after);
    cells_.insert(cells_.begin(), before << wide_, 0);
    cells_.resize(cells_.size() + (after << wide_));
}

void WordArray::widen() {
    WordArray wider;
    wider.wide_ = true;
    wider.pad(0, size());
    for (std::size_t index = 0; index < size(); ++index) wider.set(index, cells_[index]);
    *this = std::move(wider);
}

} // namespace pleat
