#pragma once

#include <cstdint>
#include <span>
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

inline std::span<const std::uint8_t> code_bytes(const Code& code) {
    return {reinterpret_cast<const std::uint8_t*>(code.data()), code.size()};
}

/// `mov`, to the register with this number in the processor's encoding: rax is 0.
inline Code load_constant(int number, std::uint64_t value) {
    return Code{static_cast<char>(0x48 | number >> 3), static_cast<char>(0xb8 | (number & 7))} + little_endian(value);
}

/// A jump that reaches any address, and changes no register.
inline Code far_jump(std::uint64_t target) { return "\xff\x25\0\0\0\0"_code + little_endian(target); }

} // namespace pleat::x86
