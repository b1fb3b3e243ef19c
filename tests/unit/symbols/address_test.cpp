#include "platforms/elf/module.hpp"

#include <catch2/catch.hpp>

using namespace pleat;

namespace {

template <class Place>
constexpr bool finds_function = requires(const Module& module, Place place) { module.function_at(place); };

template <class Place>
constexpr bool takes_bias = requires(Bias bias, Place place) { bias + place; };

template <class Place>
constexpr bool loses_bias = requires(Bias bias, Place place) { place - bias; };

} // namespace

TEST_CASE("an address in a process and one as linked cannot be mixed") {
    STATIC_REQUIRE(!std::is_convertible_v<LinkAddress, Address>);
    STATIC_REQUIRE(!std::equality_comparable_with<LinkAddress, Address>);
    STATIC_REQUIRE(finds_function<LinkAddress> && !finds_function<Address>);
    STATIC_REQUIRE(takes_bias<LinkAddress> && !takes_bias<Address>);
    STATIC_REQUIRE(loses_bias<Address> && !loses_bias<LinkAddress>);
}

TEST_CASE("a bias leads both ways, also for a module that is loaded below its linked place") {
    const Bias bias(LinkAddress(0x40'0000), 0x1'0000);
    CHECK(bias + LinkAddress(0x40'0123) == 0x1'0123);
    CHECK(Address{0x1'0123} - bias == LinkAddress(0x40'0123));
}
