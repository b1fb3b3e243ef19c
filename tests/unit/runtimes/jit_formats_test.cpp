#include "common/error.hpp"
#include "platforms/runtimes/jit/jitdump.hpp"
#include "platforms/runtimes/jit/names.hpp"
#include "platforms/runtimes/jit/perf_map.hpp"
#include "tests/support/jitdump_records.hpp"

#include <catch2/catch.hpp>

using namespace pleat;
using namespace pleat::jit;
namespace dump = pleat::jitdump_records;

namespace {

/// A byte at a time, as a file can end anywhere.
CodeMap parsed(Parser&& parser, std::string_view bytes, std::size_t room = CodeMap::most_bytes) {
    std::vector<Entry> entries;
    for (std::size_t i = 0; i < bytes.size(); ++i) parser.feed(bytes.substr(i, 1), entries);
    CodeMap map(room);
    for (Entry& entry : entries) map.add(std::move(entry));
    return map;
}

std::string name_at(const CodeMap& map, Address address) {
    const auto found = map.at(address);
    return found ? found->code->name : "none";
}

std::uint32_t line_at(const CodeMap& map, Address address, const std::string& file) {
    const auto found = map.at(address);
    return found ? found->code->line_at(address - found->begin, file) : UINT32_MAX;
}

std::string described(const std::string& name, const std::vector<std::string>& files = {}) {
    const RuntimeFunction function = function_of({name, files});
    constexpr std::array owners{"user", "library", "runtime"};
    return fmt::format("{} | {} | {} | {}", function.procedure.at(0), function.procedure.at(1), function.file,
                       owners.at(static_cast<std::size_t>(function.kind.owner)));
}

} // namespace

TEST_CASE("a perf map's whole lines count, and others are skipped") {
    const CodeMap map = parsed(PerfMapParser(), "1000 10 with two blanks\r\n0x2000 0x10 prefixed\nrubbish\n3000 10\n"
                                                "ffffffffffffff00 200 wraps\n4000 0 empty\n5000 10 unfinished");
    CHECK(name_at(map, 0x100f) == "with two blanks");
    CHECK(name_at(map, 0x2000) == "prefixed");
    for (const Address address : {0xfffUL, 0x1010UL, 0x3000UL, 0x4000UL, 0x5000UL, 0xffffffffffffff10UL})
        CHECK(name_at(map, address) == "none");
}

TEST_CASE("a later entry replaces all that it overlaps, but stubs leave their block its rest") {
    const CodeMap map = parsed(PerfMapParser(), "100 20 a\n120 20 b\n140 20 c\n110 20 new\n"
                                                "200 100 block\n210 10 one\n220 10 two\n");
    CHECK(name_at(map, 0x100) == "none");
    CHECK(name_at(map, 0x125) == "new");
    CHECK(name_at(map, 0x135) == "none");
    CHECK(name_at(map, 0x140) == "c");
    CHECK(name_at(map, 0x205) == "block");
    CHECK(name_at(map, 0x215) == "one");
    CHECK(name_at(map, 0x225) == "two");
    CHECK(name_at(map, 0x230) == "block");
}

TEST_CASE("a full map still forgets what is replaced") {
    const CodeMap map =
        parsed(PerfMapParser(), "100 10 old\n100 10 " + std::string(2000, 'n') + "\n200 10 next\n", 1000);
    CHECK(name_at(map, 0x100) == "none");
    CHECK(name_at(map, 0x200) == "next");
}

TEST_CASE("a jitdump file gives code that is loaded or moved, with its lines") {
    const CodeMap map = parsed(JitdumpParser(7),
                               dump::header(7) + dump::lines(0x1000, {{0, 3, "a.c"}, {16, 5, "\xff"}, {32, 9, "b.h"}}) +
                                   dump::record(4, "unwinding") + dump::load(0x1000, 9000, "moved") +
                                   dump::move(0x1000, 0x8000, 9000) + dump::load(0x20000, 8, "plain"));
    CHECK(name_at(map, 0x1000) == "none");
    CHECK(name_at(map, 0x8000 + 8999) == "moved");
    CHECK(line_at(map, 0x800f, "a.c") == 3);
    CHECK(line_at(map, 0x8010, "a.c") == 5);
    CHECK(line_at(map, 0x8020, "a.c") == 0);
    CHECK(line_at(map, 0x20000, "a.c") == 0);
}

TEST_CASE("lines that allow for perf's ELF header, as V8's do, are put back") {
    const CodeMap map =
        parsed(JitdumpParser(7),
               dump::header(7) + dump::lines(0x1000, {{68, 3, "a.js"}, {80, 4, "a.js"}}) + dump::load(0x1000, 32, "f"));
    CHECK(line_at(map, 0x1003, "a.js") == 0);
    CHECK(line_at(map, 0x100f, "a.js") == 3);
    CHECK(line_at(map, 0x1010, "a.js") == 4);
}

TEST_CASE("lines whose file's name Node.js 20 has damaged are known by the rest of it") {
    const std::string file = std::string(",2E?\0\0\0\0\xa7\xe3\xc9\x61x\xe5pn", 16) + "shop/cart.js";
    const CodeMap map = parsed(JitdumpParser(7), dump::header(7) + dump::lines(0x1000, {{64, 3, file}, {80, 4, file}}) +
                                                     dump::load(0x1000, 32, "f"));
    CHECK(line_at(map, 0x100f, "/srv/www/checks/shop/cart.js") == 3);
    CHECK(line_at(map, 0x1010, "/srv/www/checks/shop/cart.js") == 4);
    CHECK(line_at(map, 0x1010, "/srv/www/checks/blog/cart.js") == 0);
}

TEST_CASE("a jitdump file that is foreign or damaged is refused") {
    CHECK_THROWS_WITH(parsed(JitdumpParser(7), std::string(40, 'x')), "it is no jitdump file");
    CHECK_THROWS_WITH(parsed(JitdumpParser(7), dump::header(8)), "it is that of process 8");
    CHECK_THROWS_WITH(parsed(JitdumpParser(7), dump::header(7, 3)), Catch::Contains("version 3"));
    CHECK_THROWS_WITH(parsed(JitdumpParser(7), dump::header(7) + std::string(16, 0)), "it has a damaged record");
}

TEST_CASE("compilers' names become a file or class, and a function") {
    CHECK(described("JS:*total /srv/my shop/cart.js:12:3") == "cart.js | total | /srv/my shop/cart.js | user");
    CHECK(described("LazyCompile:~get total /srv/cart.js:12") == "cart.js | get total | /srv/cart.js | user");
    CHECK(described("JS:^ file:///srv/a.mjs:3:28") == "a.mjs | <anonymous>:3:28 | /srv/a.mjs | user");
    CHECK(described("JS:+next /srv/node_modules/express/lib/route.js:1:2") ==
          "express/lib/route.js | next | /srv/node_modules/express/lib/route.js | library");
    CHECK(described("JS:~emit node:events:467:44") == "node:events | emit | node:events | runtime");
    CHECK(described("JS:*f :1:11") == "<eval> | f |  | user");
    CHECK(described("Builtin:ArrayMap") == "[jit] | Builtin:ArrayMap |  | runtime");
    CHECK(described("instance int32 [Shop] Shop.Cart::Total(int32)[OptimizedTier1]") == "Shop.Cart | Total |  | user");
    CHECK(described("py::Cart.total:/srv/cart.py") == "cart.py | Cart.total | /srv/cart.py | user");
    CHECK(described("julia_solve_12", {"/srv/a.jl"}) == "a.jl | julia_solve_12 | /srv/a.jl | user");
    CHECK(described("shop::total(int)") == "[jit] | shop::total(int) |  | user");
}
