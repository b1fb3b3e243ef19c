#pragma once

#include "common/error.hpp"

#include <algorithm>
#include <cstdint>
#include <string_view>

// Unsigned LEB128: seven bits of a number in each byte, the lowest first.
namespace pleat::leb128 {

constexpr std::size_t longest = 10;

/// Moves `out` past the number.
inline void put(char*& out, std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
    *out++ = static_cast<char>(number);
}

/// Removes the number from the front of `data`. Fails if there is none.
[[gnu::always_inline]] inline std::uint64_t take(std::string_view& data) {
    std::uint64_t number = 0;
    for (std::size_t at = 0; at < std::min(data.size(), longest); ++at) {
        const auto byte = static_cast<unsigned char>(data[at]);
        number |= std::uint64_t{byte & 0x7fU} << 7 * at;
        if (byte >= 0x80) continue;
        data.remove_prefix(at + 1);
        return number;
    }
    fail("a histogram or a sample is cut short");
}

/// Appends the bytes after their number.
inline void append_bytes(std::string& data, std::string_view bytes) {
    char length[longest];
    char* end = length;
    put(end, bytes.size());
    data.append(length, end).append(bytes);
}

/// Takes a number, which must not be greater than that of the bytes left.
inline std::size_t take_count(std::string_view& data) {
    const std::uint64_t count = take(data);
    if (count > data.size()) fail("a histogram is cut short");
    return count;
}

inline std::string_view take_bytes(std::string_view& data) {
    const std::size_t count = take_count(data);
    const std::string_view bytes = data.substr(0, count);
    data.remove_prefix(count);
    return bytes;
}

} // namespace pleat::leb128
