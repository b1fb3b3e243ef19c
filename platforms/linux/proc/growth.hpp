#pragma once

#include <cstdint>
#include <utility>

namespace pleat {

/// Brings `known` up to a counter's current value and returns the difference, also across a wrap.
inline std::int64_t growth(std::int64_t& known, std::uint64_t current) {
    const auto earlier = static_cast<std::uint64_t>(std::exchange(known, static_cast<std::int64_t>(current)));
    return static_cast<std::int64_t>(current - earlier);
}

} // namespace pleat
