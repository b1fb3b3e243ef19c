#include "common/error.hpp"
#include "common/model/source_file.hpp"

#include <catch2/catch.hpp>

using namespace pleat;
using namespace std::string_literals;
using Lines = std::vector<std::string>;

TEST_CASE("lines end at LF, CR or both, and a byte order mark is dropped") {
    CHECK(shown_lines("\xef\xbb\xbfone\r\ntwo\rthree\n\nfive") == Lines{"one", "two", "three", "", "five"});
    CHECK(shown_lines("one\n") == Lines{"one"});
    CHECK(shown_lines("").empty());
}

TEST_CASE("tabs stop at every eighth character") {
    CHECK(shown_lines("\ta\n\xc3\xa9\tb") == Lines{"        a", "\xc3\xa9       b"});
}

TEST_CASE("what is not plain text is spelled out") {
    CHECK(shown_lines("\x1b[2J\0\f"s) == Lines{R"(\x1b[2J\x00\x0c)"});
    CHECK(shown_lines("caf\xe9 \xc2\x9b \xe2\x82") == Lines{R"(caf\xe9 \xc2\x9b \xe2\x82)"});
    const std::string right_to_left_override{'\xe2', '\x80', '\xae'};
    CHECK(shown_lines(right_to_left_override) == Lines{R"(\xe2\x80\xae)"});
}

TEST_CASE("a long line is cut, and the next keeps its number") {
    const std::string longest(longest_shown_line, 'x');
    CHECK(shown_lines(longest + "y\n" + longest) == Lines{longest + "…", longest});
}

TEST_CASE("a packed file reads back, and one that is cut short in a field fails") {
    const SourceFile file{"/a.c",
                          "host",
                          SourceFile::State::changed,
                          "why",
                          "x\0y"s,
                          {{{{"f", "a.c:3"}, 3, 9}}},
                          {{4, {{0x1140, "f", "ret"}}}, {5, {}}}};
    const std::string packed = file.pack();
    CHECK(SourceFile::unpack(packed) == file);
    CHECK_THROWS_AS(SourceFile::unpack(packed.substr(0, packed.size() - 3)), Error);
    CHECK_THROWS_AS(SourceFile::unpack(packed.substr(0, 8)), Error);
}

TEST_CASE("loops that begin on one line get one mark, and nested ones a deeper one") {
    const auto marked = marked_loops({{{"f", "a:20"}, 20, 22},
                                      {{"f", "a:3"}, 3, 9},
                                      {{"f", "a:3", "a:5"}, 5, 6},
                                      {{"g", "a:3"}, 3, 10},
                                      {{"f", "a:3"}, 3, 4}});
    REQUIRE(marked.size() == 3);
    CHECK(marked[0].last_line == 10);
    CHECK(marked[0].nodes == std::vector<Path>{{"f", "a:3"}, {"g", "a:3"}});
    CHECK(marked[1].depth == 1);
    CHECK(marked[2].depth == 0);
}
