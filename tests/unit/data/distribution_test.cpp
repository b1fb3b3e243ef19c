#include "common/error.hpp"
#include "common/model/histogram.hpp"

#include <catch2/catch.hpp>
#include <cmath>
#include <numeric>
#include <random>

using namespace pleat;

namespace {

/// From nanoseconds to hours, evenly on a log scale.
std::vector<std::uint64_t> random_values(std::mt19937_64& random, std::size_t count) {
    std::vector<std::uint64_t> values(count);
    for (std::uint64_t& value : values) value = random() >> (20 + random() % 44);
    return values;
}

Distribution of(const std::vector<std::uint64_t>& values) {
    Distribution all;
    for (const std::uint64_t value : values) all.add(value);
    return all;
}

} // namespace

TEST_CASE("percentiles are within 1.6% of those of the sorted values, and the rest is exact") {
    std::mt19937_64 random(1);
    std::vector<std::uint64_t> values = random_values(random, 1000);
    const Distribution all = of(values);
    std::ranges::sort(values);
    for (int tenths = 1; tenths < 1000; ++tenths)
        REQUIRE(all.percentile(tenths / 10.0) == Approx(static_cast<double>(values[tenths - 1])).epsilon(0.016));
    CHECK(all.percentile(100) == static_cast<double>(values.back()));
    CHECK(all.count() == 1000);
    CHECK(all.sum() == std::accumulate(values.begin(), values.end(), std::uint64_t{0}));
    for (const Distribution::Bin& bin : all.bins())
        REQUIRE(std::ranges::count_if(values, [&](auto value) { return value >= bin.low && value <= bin.high; }) ==
                static_cast<std::ptrdiff_t>(bin.count));
}

TEST_CASE("the bins cover every integer") {
    CHECK(Distribution::bin_of(UINT64_MAX) == Distribution::bin_count - 1);
    const std::vector<Distribution::Bin> bins = of({0, 63, 64, 65, UINT64_MAX}).bins();
    REQUIRE(bins.size() == 4);
    CHECK(std::tuple(bins[1].low, bins[1].high, bins[2].low, bins[2].high) == std::tuple(63U, 63U, 64U, 65U));
    CHECK(bins[3].high == UINT64_MAX);
}

TEST_CASE("a packed distribution reads back, and a damaged one is refused") {
    std::mt19937_64 random(2);
    for (const std::size_t count : {0, 1, 5, 5000}) {
        const Distribution all = of(random_values(random, count));
        const std::string packed = all.pack();
        CHECK(Distribution::unpack(packed) == all);
        for (std::size_t length = 1; length < packed.size(); ++length)
            REQUIRE_THROWS_AS(Distribution::unpack(packed.substr(0, length)), Error);
        CHECK_THROWS_AS(Distribution::unpack(packed + '\1'), Error);
    }
    // Two values, whose maximum of 0 leaves room for only one bin.
    CHECK_THROWS_AS(Distribution::unpack(std::string{2, 0, 0, 1, 1}), Error);
}

TEST_CASE("a histogram of distributions folds, merges and is copied without loss") {
    constexpr int bins = 16;
    std::mt19937_64 random(3);
    std::array halves{Histogram(MetricKind::distribution, 1, second), Histogram(MetricKind::distribution, 1, second)};
    std::array<std::vector<std::uint64_t>, 2> by_eight_seconds;
    for (int bucket = 0; bucket < bins; ++bucket) {
        for (Histogram& half : halves) {
            const std::vector<std::uint64_t> values = random_values(random, random() % 4 * 10);
            half.add({bucket * second, (bucket + 1) * second}, of(values));
            by_eight_seconds[bucket / 8].insert(by_eight_seconds[bucket / 8].end(), values.begin(), values.end());
        }
    }
    Histogram whole = halves[0];
    whole.merge(halves[1]);
    for (int fold = 0; fold < 3; ++fold) whole.fold();
    for (const int bucket : {0, 1}) {
        const Distribution expected = of(by_eight_seconds[bucket]);
        Histogram copy(MetricKind::distribution, 1, whole.width());
        copy.assign(whole.slice(bucket, bucket), bins);
        CHECK(copy.distribution() == expected);
        CHECK(copy.mean() == Approx(static_cast<double>(expected.sum()) / static_cast<double>(expected.count())));
        CHECK(whole.value(bucket).value() == Approx(copy.mean()));
    }
}

TEST_CASE("a bucket that was measured and has no values has no mean") {
    Histogram delay(MetricKind::distribution, 1e-9, second);
    delay.add({0, second}, 0);
    delay.add({second + millisecond, 2 * second + millisecond}, of({61'000'000}));
    CHECK(delay.measured(0) == second);
    CHECK(!delay.value(0));
    CHECK(delay.value(1) == 0.061);
    CHECK(!delay.value(2));

    Histogram calls(MetricKind::rate, 1, second);
    CHECK_THROWS_AS(calls.assign(delay.slice(0, 2), 4), Error);
    CHECK_THROWS_AS(delay.assign(calls.slice(0, 2), 4), Error);
}
