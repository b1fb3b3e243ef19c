#include "common/error.hpp"
#include "common/model/histogram.hpp"

#include <catch2/catch.hpp>
#include <cmath>
#include <random>

using namespace pleat;

namespace {

constexpr Nanos tenth = 100 * millisecond;

void mirror(const Histogram& source, Histogram& copy, int first, int last, int bins) {
    copy.assign(source.slice(first, last), bins);
}

} // namespace

TEST_CASE("a rate is the amount over the time measured, and gaps have no value") {
    Histogram calls(MetricKind::rate, 1, tenth);
    CHECK(calls.first_bucket() == -1);
    CHECK(calls.mean() == 0);
    calls.add({150 * millisecond, 300 * millisecond}, 150);
    calls.add({400 * millisecond, 500 * millisecond}, 0);
    CHECK(!calls.value(0));
    CHECK(calls.value(1) == 1000.0);
    CHECK(calls.value(2) == 1000.0);
    CHECK(!calls.value(3));
    CHECK(calls.value(4) == 0.0);
    CHECK(calls.first_bucket() == 1);
    CHECK(calls.last_bucket() == 4);
    CHECK(calls.mean() == 600);
}

TEST_CASE("an amount in an empty span, or before time 0, is kept") {
    Histogram calls(MetricKind::rate, 1, tenth);
    calls.add({tenth, tenth}, 3);
    calls.add({-tenth, -1}, 4);
    calls.add({-tenth, tenth}, 5);
    CHECK(calls.last_bucket() == 0);
    CHECK(calls.value(0) == 120.0);
}

TEST_CASE("a level is a mean, even of terabytes over days") {
    constexpr Nanos day = 86400 * second;
    constexpr std::int64_t terabyte = 1'000'000'000'000;
    Histogram memory(MetricKind::level, 1e-3, day);
    memory.add({0, day}, 1000 * terabyte);
    memory.add({day, day + day / 2}, 4000 * terabyte);
    memory.fold();
    CHECK(*memory.value(0) == Approx(2.0 * terabyte));
    CHECK(memory.total() == Approx(3.0 * terabyte * 86400));
}

TEST_CASE("late and overlapping spans keep the total and the time measured through folds, merges and mirrors") {
    constexpr int bins = 15;
    for (unsigned seed = 0; seed < 100; ++seed) {
        CAPTURE(seed);
        std::mt19937_64 random(seed);
        Histogram whole(MetricKind::rate, 1, 4);
        Histogram copy = whole;
        std::vector<Histogram> parts(2, whole);
        std::vector<bool> instants(4000);
        std::int64_t total = 0;
        for (Nanos time = 40; time < 3000; time += static_cast<Nanos>(random() % 60)) {
            const Nanos begin = time - static_cast<Nanos>(random() % 40);
            const Span span{begin, begin + 1 + static_cast<Nanos>(random() % 50)};
            const auto amount = static_cast<std::int64_t>(random() >> (10 + random() % 54));
            while (span.end > bins * whole.width())
                for (Histogram* histogram : {&whole, &copy, &parts[0], &parts[1]}) histogram->fold();
            whole.add(span, amount);
            parts[random() % 2].add(span, amount);
            mirror(whole, copy, static_cast<int>(span.begin / whole.width()), whole.last_bucket(), bins);
            std::fill(instants.begin() + span.begin, instants.begin() + span.end, true);
            total += amount;
        }
        parts[0].merge(parts[1]);
        for (const Histogram* histogram : {&whole, &copy, &parts[0]}) {
            REQUIRE(histogram->exact_total() == total);
            for (int bucket = 0; bucket < bins; ++bucket) {
                const auto from = instants.begin() + bucket * whole.width();
                REQUIRE(histogram->measured(bucket) == std::count(from, from + whole.width(), true));
                REQUIRE(histogram->value(bucket) == whole.value(bucket));
                const double bulk = histogram->values(0, bins - 1)[static_cast<std::size_t>(bucket)];
                REQUIRE((std::isnan(bulk) ? std::nullopt : std::optional(bulk)) == whole.value(bucket));
            }
        }
    }
}

TEST_CASE("any number of gaps takes bounded room and keeps each bucket's measured time") {
    Histogram calls(MetricKind::rate, 1, 10'000);
    for (Nanos time = 0; time < 200'000; time += 10) calls.add({time, time + 3}, 1);
    CHECK(calls.slice(0, 19).measured.size() < 1100);
    for (int bucket = 0; bucket < 20; ++bucket) CHECK(calls.measured(bucket) == 3000);
    CHECK(calls.exact_total() == 20'000);
}

TEST_CASE("impossible slices are refused and change nothing") {
    Histogram level(MetricKind::level, 1, 10);
    for (const Slice& slice : {Slice{-1, {0}, {}}, Slice{3, {0, 0}, {}}, Slice{0, {1}, {}}, Slice{0, {0}, {{5, 11}}},
                               Slice{0, {0}, {{5, 6}, {1, 2}}}, Slice{0, {-1}, {{0, 10}}}})
        CHECK_THROWS_AS(level.assign(slice, 4), Error);
    CHECK(level.last_bucket() == -1);
}
