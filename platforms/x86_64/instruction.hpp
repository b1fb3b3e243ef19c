#pragma once

#include "platforms/arch/code_map.hpp"
#include "platforms/x86_64/code.hpp"

namespace pleat::x86 {

constexpr std::uint8_t all_flags = 0x3f;

/// The instruction at the start of `bytes`, or one byte of Flow::data. Its `operand_at` is the ModRM byte's place.
Instruction decode(std::span<const std::uint8_t> bytes, Offset address);
/// The same, without the memory of earlier instructions that makes decode() quick.
Instruction decode_afresh(std::span<const std::uint8_t> bytes, Offset address);

} // namespace pleat::x86
