#pragma once

#include <cstdint>

namespace pleat::x86 {

/// The low bits of `value`, widened to 64.
constexpr std::uint64_t extended(std::uint64_t value, std::size_t bits, bool is_signed) {
    const std::size_t unused = 64 - bits;
    return is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value << unused) >> unused)
                     : value << unused >> unused;
}

} // namespace pleat::x86
