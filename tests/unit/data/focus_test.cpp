#include "common/focus.hpp"

#include <catch2/catch.hpp>
#include <random>

using namespace pleat;

TEST_CASE("procedures are typed and printed as a programmer writes them") {
    for (const std::string name :
         {"main", "geo::Pair<int, long>::sum", "geo::Ratio::operator/", "geo::Ratio::operator/=", "operator,",
          "geo::Ratio::operator<", "operator>", "operator>>", "operator()", "operator*", "geo::convert<long, int>",
          "Tuple<int, Process, char*>::get", "Ratio<(4)/(2)>::get", "<T as app::Parse>::parse", "größe"}) {
        CAPTURE(name);
        CHECK(Focus::parse("Procedure/" + name).procedure == Path{name});
        CHECK(Focus::parse("Procedure/libgeo.so/" + name + ", Machine/a") == Focus{{"a"}, {}, {"libgeo.so", name}});
        CHECK(Focus{{}, {}, {name}}.name() == "<Machine,Process,Procedure/" + name + ">");
    }
}

TEST_CASE("brackets, order, case and blanks are free") {
    const Focus focus{{"beaufort"}, {}, {"main"}};
    CHECK(focus.name(true) == "<Machine/beaufort,Process,Procedure/main,Opcode>");
    CHECK(focus.brief_name() == "Machine/beaufort,Procedure/main");
    CHECK(Focus::parse(" < procedure/main , MACHINE/beaufort >\r\n") == focus);
    CHECK(Focus::parse("") == Focus{});
    CHECK(Focus::parse("Process/kworker/0:7@a/io:8").process == Path{"kworker/0:7@a", "io:8"});
    CHECK(Focus::parse("Opcode/MOVE (An),Dn/An").opcode == Path{"MOVE (An),Dn/An"});
}

TEST_CASE("a bad focus names its fault") {
    CHECK_THROWS_WITH(Focus::parse("main"), Catch::StartsWith("\"main\" is not a hierarchy"));
    CHECK_THROWS_WITH(Focus::parse("Machine/a,Proces/b"), Catch::StartsWith("\"Proces\" is not a hierarchy"));
    CHECK_THROWS_WITH(Focus::parse("Machine/a,Machine/b"), Catch::Contains("names Machine twice"));
    CHECK_THROWS_WITH(Focus::parse("<Machine"), Catch::Contains("closing >"));
}

TEST_CASE("only a node that is just * is a wildcard") {
    const Focus pattern = Focus::parse("Process/*/*,Procedure/solve");
    CHECK(pattern.has_wildcard());
    CHECK(!Focus::parse("Procedure/operator*").has_wildcard());
    CHECK(matches(pattern, Focus{{}, {"a:1@h", "a:2"}, {"solve"}}));
    CHECK(!matches(pattern, Focus{{}, {"a:1@h"}, {"solve"}}));
    CHECK(!matches(pattern, Focus{{}, {"a:1@h", "a:2"}, {"main"}}));
}

TEST_CASE("every printed name is safe to show and parses back") {
    const std::vector<std::string> pieces{",", "/", "<",  ">",    "(",    ")", "\\",      "*",        "@",
                                          " ", "a", "\n", "\x1b", "\xff", "é", "Process", "operator", "x41"};
    std::mt19937 random(1);
    for (int round = 0; round < 10'000; ++round) {
        Focus focus;
        for (std::size_t hierarchy = 0; hierarchy < hierarchy_names.size(); ++hierarchy) {
            focus[hierarchy].resize(random() % (hierarchy == 1 || hierarchy == 2 ? 3 : 2));
            for (std::string& node : focus[hierarchy])
                for (auto length = 1 + random() % 3; length > 0; --length) node += pieces[random() % pieces.size()];
        }
        for (const std::string& name : {focus.name(), focus.name(true), focus.brief_name()}) {
            CAPTURE(name);
            REQUIRE(name.find_first_of("\n\x1b\xff") == std::string::npos);
            REQUIRE((Focus::parse(name) == focus));
        }
    }
}
