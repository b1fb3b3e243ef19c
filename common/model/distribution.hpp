#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pleat {

/// Unsigned integers, such as durations in nanoseconds, counted in fixed log-linear bins as in HdrHistogram. Each
/// value below 64 has a bin of its own, and each doubling above that has 32. The count, the sum and the maximum are
/// exact. All distributions have the same bins, so adding them loses nothing.
class Distribution {
public:
    static constexpr int bits_in_doubling = 5;
    static constexpr std::size_t bin_count = (65 - bits_in_doubling) << bits_in_doubling;

    static constexpr std::size_t bin_of(std::uint64_t value) {
        const auto shift = static_cast<std::size_t>(std::bit_width(value >> (bits_in_doubling + 1)));
        return (shift << bits_in_doubling) + (value >> shift);
    }

    /// The values from `low` to `high`, with both.
    struct Bin {
        std::uint64_t low = 0;
        std::uint64_t high = 0;
        std::uint64_t count = 0;
    };

    void add(std::uint64_t value, std::uint64_t times = 1);
    Distribution& operator+=(const Distribution& other);

    std::uint64_t count() const { return count_; }
    std::uint64_t sum() const { return sum_; }
    std::uint64_t max() const { return max_; }
    /// The least value that so many percent of all do not exceed, to within 1.6%. 100 gives the exact maximum.
    /// There must be a value.
    double percentile(double percent) const;
    /// Those that hold values, in rising order. The last ends at the maximum.
    std::vector<Bin> bins() const;

    /// The form for histograms, the wire and recordings; see docs/recordings.md. It is empty if there are no values.
    std::string pack() const;
    /// Fails on what pack could not have given.
    static Distribution unpack(std::string_view packed);
    /// The count alone, which is quicker.
    static std::uint64_t count_of(std::string_view packed);

    bool operator==(const Distribution&) const = default;

private:
    std::uint64_t& count_in(std::size_t bin);

    std::uint64_t count_ = 0;
    std::uint64_t sum_ = 0;
    std::uint64_t max_ = 0;
    std::size_t first_bin_ = 0;
    std::vector<std::uint64_t> counts_; ///< from the first bin that holds a value to the last
};

} // namespace pleat
