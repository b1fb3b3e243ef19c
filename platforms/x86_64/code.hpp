#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pleat::x86 {

/// Machine code. A string, since it is mostly short and joined from pieces.
using Code = std::string;

template <class Integer>
Code little_endian(Integer value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline Code operator""_code(const char* bytes, std::size_t size) { return {bytes, size}; }

} // namespace pleat::x86
