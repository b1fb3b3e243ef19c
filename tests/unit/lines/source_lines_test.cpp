#include "common/files.hpp"
#include "platforms/elf/line_table.hpp"
#include "platforms/elf/source_lines.hpp"

#include <catch2/catch.hpp>
#include <filesystem>
#include <fmt/core.h>
#include <random>
#include <set>

using namespace pleat;

namespace {

const std::string source = PROGRAMS "/lines/scopes.cpp";

/// scopes.cpp, built in a scratch folder.
class Built {
public:
    explicit Built(const std::string& compiler) {
        REQUIRE(mkdtemp(folder_.data()));
        run(fmt::format("{0} -std=c++17 -O2 -c {1} && {0} scopes.o -o scopes", compiler, source));
        module = Module::open(folder_ + "/scopes");
        REQUIRE(module);
    }
    ~Built() { std::filesystem::remove_all(folder_); }

    std::vector<LinkAddress> addresses() const {
        const Function& function = *module->find("main").at(0);
        std::vector<LinkAddress> all;
        while (all.size() < function.size) all.push_back(function.address + all.size());
        return all;
    }

    /// A line for each frame of each byte of `main`.
    std::string our_lines() const {
        std::string text;
        for (const LinkAddress address : addresses())
            for (const SourceLine& line : SourceLines::of(module)->at(address))
                text += line.line == 0 ? "?\n" : fmt::format("{}:{}\n", line.file, line.line);
        return text;
    }

    std::string lines_by_binutils() const {
        std::string command = "addr2line --inlines -e scopes";
        for (const LinkAddress address : addresses()) command += fmt::format(" {:#x}", address.value());
        run(command + R"( | sed -E 's/ \(discriminator.*//; s/.*:[?0]$/?/' > lines)");
        return read_whole_file(folder_ + "/lines", 1 << 20);
    }

    std::set<std::string> inlined_names() const {
        std::set<std::string> names;
        for (const LinkAddress address : addresses())
            for (const SourceLine& line : SourceLines::of(module)->at(address)) names.insert(line.inlined);
        return names;
    }

    std::shared_ptr<const Module> module;

private:
    void run(const std::string& command) const {
        REQUIRE(std::system(fmt::format("cd {} && {}", folder_, command).c_str()) == 0);
    }

    std::string folder_ = "/tmp/pleat-lines.XXXXXX";
};

} // namespace

TEST_CASE("each byte has the lines that addr2line gives it") {
    const std::string compiler = GENERATE("g++ -gdwarf-2", "g++ -gdwarf-4", "g++ -g", "clang++-16 -gdwarf-4");
    CAPTURE(compiler);
    const Built built(compiler);
    CHECK(built.our_lines() == built.lines_by_binutils());
}

TEST_CASE("the form of the debug information changes no line") {
    const std::string compiler = GENERATE("g++", "clang++-16");
    const std::string expected = Built(compiler + " -gdwarf-4").our_lines();
    REQUIRE(expected.find(source + ":8\n") != expected.npos);
    for (const char* const options :
         {"-gdwarf-5", "-g -gdwarf64", "-g -gz=zlib", "-gdwarf-4 -gsplit-dwarf", "-gdwarf-5 -gsplit-dwarf",
          "-g -ffunction-sections -Wl,--gc-sections -Wno-unused-command-line-argument"}) {
        CAPTURE(compiler, options);
        CHECK(Built(compiler + " " + options).our_lines() == expected);
    }
}

TEST_CASE("inlined functions have their scopes in their names, and each lambda has a name of its own") {
    CHECK(Built("g++ -g").inlined_names() ==
          std::set<std::string>{"", "outer::shared", "outer::(anonymous namespace)::Counter::add",
                                "main::{lambda at line 26}::operator()", "main::{lambda at line 27}::operator()"});
}

TEST_CASE("a file without debug information has no lines") {
    const Built built("g++");
    CHECK(built.inlined_names() == std::set<std::string>{""});
    CHECK(SourceLines::of(built.module)->at(built.addresses().front()).back().place().empty());
}

TEST_CASE("a damaged line table gives rows in order, or none") {
    const Built built(GENERATE("g++ -gdwarf-4", "g++ -gdwarf-5"));
    const Bytes whole = built.module->elf().section(".debug_line")->bytes;
    std::mt19937 random;
    int with_rows = 0;
    for (int round = 0; round < 500; ++round) {
        std::vector<std::uint8_t> damaged(whole.begin(), whole.end());
        const std::size_t reach = round % 2 == 0 ? 100 : damaged.size(); // the header matters most
        for (int change = 0; change < 3; ++change) damaged[random() % reach] = static_cast<std::uint8_t>(random());
        const LineTable table({damaged}, 0, "/", [](LinkAddress) { return true; });
        const auto rows = table.rows({}, LinkAddress(UINT64_MAX));
        REQUIRE(std::ranges::is_sorted(rows, {}, &LineTable::Row::address));
        if (!rows.empty()) table.path(rows.front().file);
        with_rows += !rows.empty();
    }
    CHECK(with_rows > 100);
    CHECK(with_rows < 500);
}
