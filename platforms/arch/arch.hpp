#pragma once

#include "platforms/elf/module.hpp"

#include <string>
#include <string_view>

// Tracing, probing and stepping a program depend on its processor: on its registers, its calling conventions and its
// instructions. The code that does those things should not.
//
// This folder declares all that platforms/linux needs of a processor, in terms that fit any. The folder that has the
// processor's name defines it, and the build links that one folder.
//
//   registers, system_calls, signals  a stopped thread's state, and the code by which it makes calls for us
//   unwinding                         which registers a stack walk uses
//   code_map, code_shapes             what a module's instructions do
//   layout, trampoline                where a probe's jump goes, and the code to which it leads
//   probe_code, evaluation, slot.h    the pieces of a probe, and the memory that they write
//   stepping, value_check             single instructions, hardware breakpoints, and checks of a watched variable
//
// Nothing here names a register or an encoding. The processor's folder computes values and bytes, and changes a
// process only through a stopped thread's registers.
namespace pleat::arch {

/// Machine code. A string, since it is mostly short and joined from pieces.
using Code = std::string;

/// The 32-bit form of a LinkAddress. Modules are smaller than 4 GiB.
using Offset = std::uint32_t;

template <class Integer>
Code little_endian(Integer value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::span<const std::uint8_t> code_bytes(const Code& code) {
    return {reinterpret_cast<const std::uint8_t*>(code.data()), code.size()};
}

inline std::string_view as_text(std::span<const std::uint8_t> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The low bits of `value`, widened to 64.
constexpr std::uint64_t extended(std::uint64_t value, std::size_t bits, bool is_signed) {
    const std::size_t unused = 64 - bits;
    return is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value << unused) >> unused)
                     : value << unused >> unused;
}

/// The end of the addresses that a process gets unless it asks for higher ones.
extern const Address highest_user_address;

/// Whether every model of the processor keeps its instruction caches in step with writes to code.
extern const bool has_coherent_instruction_cache;

} // namespace pleat::arch
