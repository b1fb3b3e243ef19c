// Work that other threads do ahead must change no result.
#include "platforms/arch/code_map.hpp"
#include "platforms/linux/probes/read_ahead.hpp"

#include <algorithm>
#include <atomic>
#include <catch2/catch.hpp>
#include <thread>

using namespace pleat;

namespace {

std::vector<arch::Offset> addresses_of_calls(arch::CodeMap& map) {
    std::vector<arch::Offset> addresses;
    for (const arch::SystemCallSite& site : map.landmarks().system_calls()) addresses.push_back(site.address);
    return addresses;
}

} // namespace

TEST_CASE("code is analysed alike while other threads scan and decode it") {
    const auto module = Module::open("/lib/x86_64-linux-gnu/libc.so.6");
    const auto alone = arch::CodeMap::of(module), shared = arch::CodeMap::of(module);
    const std::span<const Function> functions = module->functions();
    const auto read_ahead = [&] {
        for (const Function& function : functions) shared->decode_ahead(function);
    };
    const std::jthread first(read_ahead), second(read_ahead), scanner([&] { shared->landmarks().scan_ahead(true); });

    CHECK(std::ranges::all_of(functions, [&](const Function& function) {
        return shared->code(function).instructions == alone->code(function).instructions;
    }));
    REQUIRE(!addresses_of_calls(*alone).empty());
    CHECK(addresses_of_calls(*shared) == addresses_of_calls(*alone));
    REQUIRE(!alone->landmarks().stack_cuts().empty());
    CHECK(std::ranges::equal(shared->landmarks().stack_cuts(), alone->landmarks().stack_cuts()));
}

TEST_CASE("reading ahead ends with the work, however much is left") {
    std::atomic<int> under_way = 0;
    const auto prepare = [&](std::size_t) {
        ++under_way;
        std::this_thread::yield();
        --under_way;
    };
    int runs = 0;
    with_read_ahead(SIZE_MAX, prepare, [&] { ++runs; });
    CHECK(runs == 1);
    CHECK(under_way == 0);
    CHECK_THROWS_AS(with_read_ahead(SIZE_MAX, prepare, [] { throw std::range_error("work"); }), std::range_error);
    CHECK(under_way == 0);
}
