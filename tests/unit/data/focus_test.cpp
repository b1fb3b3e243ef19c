#include "common/error.hpp"
#include "common/model/focus.hpp"

#include <catch2/catch.hpp>
#include <random>

using namespace pleat;

namespace {

Hierarchies opcodes_and_loops() {
    Hierarchies declared;
    declared.declare({.name = "Opcode", .metrics = {"instructions"}, .flat = true, .always_named = true});
    declared.declare({.name = "Loop", .metrics = {"cpu"}});
    return declared;
}

const Hierarchies declared = opcodes_and_loops();

} // namespace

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
    CHECK(focus.name(declared) == "<Machine/beaufort,Process,Procedure/main,Opcode>");
    CHECK(focus.brief_name() == "Machine/beaufort,Procedure/main");
    CHECK(Focus::parse(" < procedure/main , MACHINE/beaufort >\r\n") == focus);
    CHECK(Focus::parse("") == Focus{});
    CHECK(Focus::parse("Process/kworker/0:7@a/io:8").process == Path{"kworker/0:7@a", "io:8"});
}

TEST_CASE("a further hierarchy is read as it was declared, and named where it is refined") {
    const Focus move = Focus::parse("Opcode/MOVE (An),Dn/An", declared);
    CHECK(move.path("Opcode") == Path{"MOVE (An),Dn/An"});
    CHECK(move.brief_name(declared) == "Opcode/MOVE (An),Dn/An");
    const Focus inner = Focus::parse("loop/geo::operator//a.c:1/a.c:2, Machine/a", declared);
    CHECK(inner == Focus{.machine = {"a"}, .further = {{"Loop", {"geo::operator/", "a.c:1", "a.c:2"}}}});
    CHECK(Focus::of("Loop", {"f", "a.c:1"}).name(declared) == "<Machine,Process,Procedure,Loop/f/a.c:1,Opcode>");
    CHECK(Focus::parse("<Machine,Process,Procedure,Loop,Opcode>", declared) == Focus{});
    CHECK_THROWS_WITH(Focus::parse("Lop/f", declared), Catch::Contains("Machine, Process, Procedure, Loop and Opcode"));
    CHECK(matches(Focus::parse("Machine/*,Loop/*/*/*", declared), inner));
    CHECK(!matches(Focus::parse("Machine/*", declared), inner));
}

TEST_CASE("only a name that no hierarchy could change is read before they are declared") {
    for (const char* text :
         {"", "<Machine,Process,Procedure/f<int, long>>", "procedure/a.b,c2", "libc.so.6/malloc", "Proces/b"})
        CHECK(!Focus::may_name_further_hierarchy(text));
    for (const char* text : {"Opcode/*", "<Machine,Process,Procedure/main,Opcode>", "Machine/a, Peer/1", "Source/a",
                             "SyncObject", "File/a", "Key/a", "Loop/a"})
        CHECK(Focus::may_name_further_hierarchy(text));
}

TEST_CASE("declarations of one hierarchy add up, and must agree") {
    Hierarchies more = declared;
    CHECK(!more.declare({"Loop", {"cpu"}}));
    CHECK(more.declare({"Loop", {"instructions"}}));
    CHECK(more.find("LOOP")->metrics == std::vector<std::string>{"cpu", "instructions"});
    for (const char* name : {"Opcode", "loop", "process", "Two words", ""})
        CHECK_THROWS_AS(more.declare({name}), Error);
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
    const std::vector<std::string> pieces{",", "/",  "<",    ">",    "(", ")",       "\\",       "*",   "@",   " ",
                                          "a", "\n", "\x1b", "\xff", "é", "Process", "operator", "x41", "Loop"};
    std::mt19937 random(1);
    for (int round = 0; round < 10'000; ++round) {
        Focus focus;
        for (const auto& [hierarchy, depth] :
             {std::pair{"Machine", 1}, {"Process", 2}, {"Procedure", 2}, {"Opcode", 1}, {"Loop", 4}}) {
            Path path(random() % (depth + 1));
            for (std::string& node : path)
                for (auto length = 1 + random() % 3; length > 0; --length) node += pieces[random() % pieces.size()];
            focus.set_path(hierarchy, path);
        }
        for (const std::string& name : {focus.name(declared), focus.brief_name(declared)}) {
            CAPTURE(name);
            REQUIRE(name.find_first_of("\n\x1b\xff") == std::string::npos);
            REQUIRE((Focus::parse(name, declared) == focus));
        }
    }
}
