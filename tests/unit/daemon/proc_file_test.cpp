#include "platforms/linux/proc/proc_file.hpp"

#include <catch2/catch.hpp>

using namespace pleat;

TEST_CASE("stat is read past any name") {
    const auto status =
        parse_stat("42 (a) R (b\n) S 1 42 42 0 -1 4194560 700 9000 5 90 1 2 3 4 20 0 1 0 77 8192 321 "
                   "18446744073709551615 1 2 3 0 0 0 0 0 0 0 0 0 17 6 0 0 0 0 0 10 11 12 13 14 15 16 139\n");
    REQUIRE(status);
    CHECK(status->state == 'S');
    CHECK(status->faults == 705);
    CHECK(status->processor == 6);
    CHECK(status->children_faults == 9090);
    CHECK(status->layout == TaskStatus::Layout{1, 2, 3, 12});
    CHECK(status->exit_status == 139);
}

TEST_CASE("io and schedstat are read") {
    const auto io = parse_io("rchar: 5000000000\nwchar: 20\nsyscr: 3\nsyscw: 4\nread_bytes: 99\n");
    REQUIRE(io);
    CHECK(io->bytes == 5'000'000'020);
    CHECK(io->operations == 7);
    const auto scheduler = parse_schedstat("123456789012 55 6\n");
    REQUIRE(scheduler);
    CHECK(scheduler->cpu_time == 123'456'789'012);
    CHECK(scheduler->switches == 6);
}

TEST_CASE("a file that has gone or is cut short gives nothing, rather than zero") {
    CHECK_FALSE(parse_io(ProcFile(0, "io").read()));
    CHECK_FALSE(parse_stat("42 (a) S 1 42"));
    CHECK_FALSE(parse_schedstat("1 2\n"));
}
