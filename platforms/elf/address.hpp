#pragma once

#include <compare>
#include <concepts>
#include <cstdint>

// A module's tables have addresses as they were linked, and a process has them where they were loaded. Only a Bias
// leads from one kind to the other: `bias + linked` and `address - bias`.
namespace pleat {

/// An address in a process.
using Address = std::uint64_t;

/// An address in a module as it was linked. It is no integer, so it cannot be taken for an Address or compared with
/// one.
class LinkAddress {
public:
    constexpr LinkAddress() = default;
    constexpr explicit LinkAddress(std::uint64_t value) : value_(value) {}
    /// The 32-bit form, which large tables use, converts by itself. No Address has that size.
    constexpr LinkAddress(std::same_as<std::uint32_t> auto value) : value_(value) {}
    constexpr explicit operator std::uint32_t() const { return static_cast<std::uint32_t>(value_); }

    constexpr std::uint64_t value() const { return value_; }

    constexpr LinkAddress& operator+=(std::uint64_t bytes) {
        value_ += bytes;
        return *this;
    }

    friend constexpr auto operator<=>(LinkAddress, LinkAddress) = default;
    friend constexpr LinkAddress operator+(LinkAddress address, std::uint64_t bytes) { return address += bytes; }
    friend constexpr LinkAddress operator-(LinkAddress address, std::uint64_t bytes) { return address += -bytes; }
    /// It wraps round, so `address - begin < size` tests a range.
    friend constexpr std::uint64_t operator-(LinkAddress later, LinkAddress earlier) {
        return later.value_ - earlier.value_;
    }

private:
    std::uint64_t value_ = 0;
};

/// What the loader has added to a module's addresses.
class Bias {
public:
    constexpr Bias() = default;
    /// For a module that has `linked` at `loaded`.
    constexpr Bias(LinkAddress linked, Address loaded) : value_(loaded - linked.value()) {}

    friend constexpr bool operator==(Bias, Bias) = default;
    friend constexpr Address operator+(Bias bias, LinkAddress linked) { return bias.value_ + linked.value(); }
    friend constexpr LinkAddress operator-(Address loaded, Bias bias) { return LinkAddress(loaded - bias.value_); }

private:
    std::uint64_t value_ = 0;
};

} // namespace pleat
