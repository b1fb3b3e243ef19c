#include "common/error.hpp"
#include "frontend/hosts/cluster_options.hpp"
#include "frontend/hosts/host_clock.hpp"

#include <catch2/catch.hpp>
#include <random>

using namespace pleat;

TEST_CASE("a drifting clock is followed through delays that are uneven and sometimes huge") {
    const double drift = GENERATE(0.0, 80e-6, -400e-6);
    const auto true_offset = [drift](Nanos time) {
        return 50'000 * second + static_cast<Nanos>(drift * static_cast<double>(time));
    };
    std::mt19937 random(1);
    std::exponential_distribution queueing(1.0 / (300 * microsecond));
    HostClock clock;
    for (Nanos time = second; time < 600 * second; time += second) {
        const Nanos outward = 100 * microsecond + static_cast<Nanos>(queueing(random));
        const Nanos homeward =
            random() % 5 == 0 ? 3 * second : 100 * microsecond + static_cast<Nanos>(queueing(random));
        clock.add({time, true_offset(time) + (outward - homeward) / 2, outward + homeward});
        if (time > 30 * second) REQUIRE(std::abs(clock.offset(time) - true_offset(time)) < 200 * microsecond);
    }
    CHECK(clock.drift() == Approx(drift).margin(5e-6));
}

TEST_CASE("readings taken close together imply no drift") {
    HostClock clock;
    for (const Nanos time : {0 * millisecond, 1 * millisecond, 2 * millisecond})
        clock.add({time, time / 50, 200 * microsecond});
    CHECK(std::abs(clock.offset(10 * second)) < 100 * microsecond);
}

TEST_CASE("a target names its host before the first colon") {
    const auto [text, host, process] = GENERATE(table<std::string, std::string, std::string>({
        {"4121", "", "4121"},
        {"me@a:redis-server", "me@a", "redis-server"},
        {"a:nginx: worker", "a", "nginx: worker"},
        {":nginx: worker", "", "nginx: worker"},
        {"[fd00::2]:7", "fd00::2", "7"},
        {"a:[worker]:1", "a", "[worker]:1"},
    }));
    const Target target = Target::parse(text);
    CHECK(target.host == host);
    CHECK(target.process == process);
    CHECK(Target::parse(target.text()).host == host);
}

TEST_CASE("a target that is incomplete, or would be an option of ssh's, is refused") {
    CHECK_THROWS_AS(Target::parse(GENERATE("a:", "-V:1", "me@:1", "a\nb:1")), Error);
}
