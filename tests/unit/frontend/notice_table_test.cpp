#include "frontend/store/notice_table.hpp"

#include <catch2/catch.hpp>
#include <fmt/core.h>

using namespace pleat;
using Lines = std::vector<std::string>;

TEST_CASE("equal notices share a line with their count") {
    Lines lines;
    NoticeTable table(lines);
    table.add("a is cut off");
    table.add("process 7 has died");
    table.add("a is cut off", 5000);
    table.add("process 8 has died");
    CHECK(lines == Lines{"a is cut off (5001 times)", "process 7 has died", "process 8 has died"});
}

TEST_CASE("a notice of a new kind is kept after any number that differ only in their numbers") {
    Lines lines;
    NoticeTable table(lines);
    for (int pid = 1; pid <= 50'000; ++pid) table.add(fmt::format("job:{} has died at {:#x}", pid, pid));
    table.add("the disk is full");
    REQUIRE(lines.size() == 1002);
    CHECK(lines[999] == "job:1000 has died at 0x3e8");
    CHECK(lines[1000] == "job:50000 has died at 0xc350 (and 48999 more like it)");
    CHECK(lines[1001] == "the disk is full");
}

TEST_CASE("notices that have no room are counted") {
    Lines lines;
    NoticeTable table(lines);
    constexpr std::size_t notices = 5000;
    for (std::size_t length = 1; length <= notices; ++length) table.add(std::string(length, 'z'));
    std::size_t bytes = 0;
    for (const std::string& line : lines) bytes += line.size();
    CHECK(bytes < NoticeTable::most_bytes + notices);
    CHECK(lines.back().starts_with(fmt::format("{} more notices", notices - (lines.size() - 1))));
}
