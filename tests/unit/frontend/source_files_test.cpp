#include "frontend/store/source_files.hpp"

#include <catch2/catch.hpp>

using namespace pleat;

TEST_CASE("the kept source files stay within their bound, and one that does not fit says so") {
    SourceFiles files;
    const std::string text(SourceFiles::most_bytes * 2 / 5, 'x');
    for (const char* const name : {"a.c", "b.c", "a.c", "c.c"})
        files.put({.name = name, .state = SourceFile::State::current, .text = text});
    CHECK(files.find("a.c")->text.size() == text.size());
    CHECK(files.find("b.c")->text.size() == text.size());
    CHECK(files.find("c.c")->text.empty());
    CHECK_THAT(files.find("c.c")->warning(), Catch::Contains("were full"));
}
