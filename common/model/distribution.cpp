#include "common/model/distribution.hpp"

#include "common/leb128.hpp"

#include <cmath>

namespace pleat {
namespace {

Distribution::Bin bounds_of(std::size_t bin) {
    constexpr int bits = Distribution::bits_in_doubling;
    const std::size_t shift = std::max<std::size_t>(bin >> bits, 1) - 1;
    const std::uint64_t low = std::uint64_t{bin - (shift << bits)} << shift;
    return {low, low + ((std::uint64_t{1} << shift) - 1)};
}

} // namespace

std::uint64_t& Distribution::count_in(std::size_t bin) {
    if (counts_.empty()) first_bin_ = bin;
    if (bin < first_bin_) {
        counts_.insert(counts_.begin(), first_bin_ - bin, 0);
        first_bin_ = bin;
    }
    if (bin - first_bin_ >= counts_.size()) counts_.resize(bin - first_bin_ + 1);
    return counts_[bin - first_bin_];
}

void Distribution::add(std::uint64_t value, std::uint64_t times) {
    if (times == 0) return;
    count_in(bin_of(value)) += times;
    count_ += times;
    sum_ += value * times;
    max_ = std::max(max_, value);
}

Distribution& Distribution::operator+=(const Distribution& other) {
    if (count_ + other.count_ < count_) fail("a distribution has more values than can be counted");
    for (std::size_t i = 0; i < other.counts_.size(); ++i) count_in(other.first_bin_ + i) += other.counts_[i];
    count_ += other.count_;
    sum_ += other.sum_;
    max_ = std::max(max_, other.max_);
    return *this;
}

std::vector<Distribution::Bin> Distribution::bins() const {
    std::vector<Bin> filled;
    for (std::size_t i = 0; i < counts_.size(); ++i) {
        const Bin bounds = bounds_of(first_bin_ + i);
        if (counts_[i] > 0) filled.push_back({bounds.low, std::min(bounds.high, max_), counts_[i]});
    }
    return filled;
}

double Distribution::percentile(double percent) const {
    // 99.9 is a little more in binary, and 99.9% of 1,000 values must still be the 999th.
    constexpr double rounding = 1 - 1e-14;
    const double rank = std::ceil(percent / 100 * static_cast<double>(count_) * rounding);
    if (percent >= 100 || std::max(rank, 1.0) >= static_cast<double>(count_)) return static_cast<double>(max_);
    std::uint64_t seen = 0;
    for (const Bin& bin : bins()) {
        seen += bin.count;
        if (static_cast<double>(seen) >= rank)
            return (static_cast<double>(bin.low) + static_cast<double>(bin.high)) / 2;
    }
    return static_cast<double>(max_);
}

std::string Distribution::pack() const {
    if (count_ == 0) return {};
    std::string packed((3 + 2 * counts_.size()) * leb128::longest, 0);
    char* out = packed.data();
    for (const std::uint64_t number : {count_, sum_, max_}) leb128::put(out, number);
    // Going down from the maximum's bin, no bin's number need be given.
    std::uint64_t empty_bins = 0;
    for (auto count = counts_.rbegin(); count != counts_.rend(); ++count) {
        if (*count == 0) {
            ++empty_bins;
            continue;
        }
        if (empty_bins > 0) {
            leb128::put(out, 0);
            leb128::put(out, empty_bins);
            empty_bins = 0;
        }
        leb128::put(out, *count);
    }
    return packed.substr(0, out - packed.data());
}

Distribution Distribution::unpack(std::string_view packed) {
    Distribution read;
    if (packed.empty()) return read;
    read.count_ = leb128::take(packed);
    read.sum_ = leb128::take(packed);
    read.max_ = leb128::take(packed);
    const std::size_t most_bins = bin_of(read.max_) + 1;
    std::uint64_t left = read.count_;
    while (left > 0) {
        const std::uint64_t count = leb128::take(packed);
        const std::uint64_t bins = count == 0 ? leb128::take(packed) : 1;
        if (count > left || bins > most_bins - read.counts_.size() || (count == 0 && read.counts_.empty())) break;
        read.counts_.insert(read.counts_.end(), bins, count);
        left -= count;
    }
    if (left > 0 || read.count_ == 0 || !packed.empty()) fail("a distribution's bins do not fit its count and maximum");
    std::ranges::reverse(read.counts_);
    read.first_bin_ = most_bins - read.counts_.size();
    return read;
}

std::uint64_t Distribution::count_of(std::string_view packed) { return packed.empty() ? 0 : leb128::take(packed); }

} // namespace pleat
