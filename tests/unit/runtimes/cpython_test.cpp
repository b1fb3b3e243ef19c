#include "platforms/runtimes/cpython/file_names.hpp"
#include "platforms/runtimes/cpython/line_table.hpp"

#include <catch2/catch.hpp>
#include <map>

using namespace pleat::cpython;

namespace {

/// One function's table as each version wrote it, and the lines that the same version's `dis` gave, by their first
/// offsets. It has a loop, a handler, and a call whose arguments lie 200 lines apart.
struct Recorded {
    int version;
    std::string hexadecimal;
    std::uint32_t code_size;
    std::map<std::uint32_t, std::uint32_t> lines;
};
constexpr std::uint32_t first_line = 7;

const std::vector<Recorded> recorded{
    {8,
     "00010401080102010401027f004a028000b60a7f004c0e010801",
     58,
     {{0, 8}, {4, 9}, {12, 10}, {14, 11}, {18, 12}, {20, 213}, {22, 11}, {32, 214}, {46, 215}, {54, 216}}},
    {10,
     "04010801020104010201007f024a00810ab5007f0c4c040102ff0402",
     54,
     {{0, 8}, {4, 9}, {12, 10}, {14, 11}, {18, 12}, {20, 213}, {22, 11}, {32, 214}, {44, 215}, {48, 214}, {50, 216}}},
    {11,
     "8000d80c0d8045d81015f0004e030511f0004e0305118804f0024d030911d80c119553d81014f05206001112f155064a031613f4004a03161"
     "3f1004a030d1388458845f8f55606001019f000010911f000010911f000010911d80c108844f003010911f8f8f8e00b10804c",
     92,
     {{0, 7},
      {2, 8},
      {6, 9},
      {14, 10},
      {16, 11},
      {30, 12},
      {32, 213},
      {34, 11},
      {56, 0},
      {58, 214},
      {76, 215},
      {80, 214},
      {82, 0},
      {88, 216}}},
    {14,
     "8000d80c0d8045db10158804f0024d030911d80c119453d81014f05206001112f355064a031613f5004a030d138a45f105001116f05e06000"
     "c11804cf8f405001019f400010911da0c10f003010911fa",
     104,
     {{0, 7},
      {2, 8},
      {6, 9},
      {16, 10},
      {18, 11},
      {30, 12},
      {32, 213},
      {34, 11},
      {60, 9},
      {64, 216},
      {68, 0},
      {70, 214},
      {90, 215},
      {96, 214},
      {98, 0}}},
};

} // namespace

TEST_CASE("each instruction has the line that Python gives it") {
    for (const Recorded& one : recorded) {
        std::vector<std::uint8_t> bytes;
        for (std::size_t i = 0; i < one.hexadecimal.size(); i += 2)
            bytes.push_back(static_cast<std::uint8_t>(std::stoi(one.hexadecimal.substr(i, 2), nullptr, 16)));
        const LineTable table(one.version, bytes, first_line);
        for (std::uint32_t offset = 0; offset < one.code_size; offset += 2) {
            CAPTURE(one.version, offset);
            const auto next = one.lines.upper_bound(offset);
            CHECK(table.line_at(offset) == (next == one.lines.begin() ? 0 : std::prev(next)->second));
        }
        if (one.version >= 10) CHECK(table.line_at(one.code_size) == 0);
    }
}

TEST_CASE("a Python file is named by its path below the longest entry of sys.path") {
    const std::vector<std::string> entries{"/srv/site", "/usr/lib/python3.12", "/srv/site/.venv/lib/site-packages/",
                                           "/opt/app.zip", "tools"};
    const auto node = [&](const std::string& file) { return name_file(file, entries, "/home/me", 12).node; };
    CHECK(node("/srv/site/report.py") == "report.py");
    CHECK(node("/srv/site/./bin/../shop/views.py") == "shop/views.py");
    CHECK(node("/srv/site/.venv/lib/site-packages/django/db/__init__.py") == "django/db/__init__.py");
    CHECK(node("/opt/app.zip/app/main.py") == "app/main.py");
    CHECK(node("/home/me/tools/lint/rules.py") == "lint/rules.py");
    CHECK(node("/srv/site/manage") == "manage.py");
    CHECK(node("<frozen os>") == "<frozen os>");
    CHECK(node("/srv/site2/shop/views.py") == "views.py");
    CHECK(node("/srv/site2/shop/__init__.py") == "shop/__init__.py");
}

TEST_CASE("the script of Python 3.8 is found after it has changed its folder") {
    const std::vector<std::string> entries{"/srv/bin"};
    CHECK(name_file("bin/report.py", entries, "/", 8).path == "/srv/bin/report.py");
    CHECK(name_file("other.py", entries, "/home/me", 9).path == "/home/me/other.py");
}
