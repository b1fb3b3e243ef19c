// A JIT compiler's perf map and jitdump file.
#include "common/text/text.hpp"
#include "platforms/runtimes/function_names.hpp"
#include "platforms/runtimes/jit/jitdump.hpp"
#include "platforms/runtimes/jit/names.hpp"
#include "platforms/runtimes/jit/perf_map.hpp"
#include "tests/fuzz/fuzzer.hpp"
#include "tests/support/jitdump_records.hpp"

namespace pleat::fuzz {
namespace {

using namespace jit;

constexpr int writer = 7;

/// The input's pieces are what each reading finds added to the file.
template <class Format, auto... arguments>
void read_file(std::string_view input) {
    std::vector<Entry> entries, uncut;
    Format parser(arguments...);
    std::string whole;
    for (const std::string_view piece : pieces(input)) {
        parser.feed(piece, entries);
        whole += piece;
    }
    Format(arguments...).feed(whole, uncut);
    require(std::ranges::equal(entries, uncut, [](const Entry& one, const Entry& other) {
        return one.begin == other.begin && one.size == other.size && one.code.name == other.code.name;
    }));

    CodeMap map(4096);
    FunctionNames names;
    std::size_t added = 0;
    for (const Entry& entry : entries) {
        const bool has_room = map.add(entry);
        if (entry.moved_from != 0 || entry.begin + entry.size <= entry.begin) continue;
        for (const Address address : {entry.begin, entry.begin + entry.size - 1}) {
            const auto found = map.at(address);
            require(found ? found->code->name == entry.code.name : !has_room);
        }
        const auto function = names.admit(function_of(entry.code), added);
        if (!function) continue;
        entry.code.line_at(entry.size / 2, function->file);
        for (const std::string& node : function->procedure)
            require(!node.empty() && node.size() <= FunctionNames::longest_name && printable(node) == node);
    }
}

const Fuzzer perf_map("perf_map", read_file<PerfMapParser>, [] {
    return Inputs{from_pieces({"1000 80 JS:*total /srv/cart.js:12:3\n1010 10 Builtin:", "Add\n0x1020 10 JS:~ :1:2\n"}),
                  "10 8 JS:^f file:///a/node_modules/b/cart.js:1\n10 8 JS:^f /b/cart.js:1\n10 8 JS:^f /c/cart.js:1\n",
                  "20 8 void [System.Core] A.B`1[T]::Run(int32)[Tier0]\n24 8 py::f:/srv/a.py\n"};
});

const Fuzzer jitdump("jitdump", read_file<JitdumpParser, writer>, [] {
    using namespace jitdump_records;
    return Inputs{from_pieces({header(writer) + lines(0x100, {{0, 3, "a.c"}, {4, 5, "\xff"}, {8, 9, "b.h"}}),
                               load(0x100, 16, "f") + move(0x100, 0x108, 16) + record(3, "")}),
                  header(writer) + lines(0x100, {{64, 3, "/a.js"}}) + load(0x100, 16, "JS:*f /a.js:1:1")};
});

} // namespace
} // namespace pleat::fuzz
