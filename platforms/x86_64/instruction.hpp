#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace pleat::x86 {

/// An address in a module as it was linked. Modules are smaller than 4 GiB.
using Offset = std::uint32_t;

enum class Flow : std::uint8_t {
    next,
    call,
    indirect_call,
    jump,
    branch, ///< a conditional jump
    indirect_jump,
    ret,
    stop, ///< ud2, hlt, int3
    data, ///< not an instruction
};

/// What patching needs to know of an instruction. Small, since a large library has millions.
struct Instruction {
    Offset address = 0;
    Offset target = 0; ///< of a direct call or jump, or else the address that an operand names; 0 if none
    std::uint8_t size = 0;
    Flow flow = Flow::data;
    std::uint8_t modrm_at = 0; ///< 0 if it has no such byte
    std::uint8_t flags_read = 0;
    std::uint8_t flags_written = 0;
    bool relative : 1 = false; ///< it has an operand relative to rip, after the modrm byte
    bool padding : 1 = false;
    bool fixed : 1 = false;         ///< it works only where it stands
    bool takes_address : 1 = false; ///< of `target`, without reading there
    bool may_fault : 1 = false;     ///< it goes through a pointer other than rsp
    bool uses_gs : 1 = false;
    // These are left to the analysis of the whole function.
    bool entered : 1 = false; ///< control can arrive other than from the instruction before
    bool reachable : 1 = false;
    bool may_be_data : 1 = false; ///< it is only guessed to be reachable

    bool operator==(const Instruction&) const = default;
    Offset end() const { return address + size; }
    bool is_call() const { return flow == Flow::call || flow == Flow::indirect_call; }
    bool is_direct_jump() const { return flow == Flow::jump || flow == Flow::branch; }
    bool falls_through() const { return flow == Flow::next || flow == Flow::branch || is_call(); }
};

constexpr std::uint8_t all_flags = 0x3f;

inline std::string_view as_text(std::span<const std::uint8_t> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The instruction at the start of `bytes`, or one byte of Flow::data.
Instruction decode(std::span<const std::uint8_t> bytes, Offset address);
/// The same, without the memory of earlier instructions that makes decode() quick.
Instruction decode_afresh(std::span<const std::uint8_t> bytes, Offset address);

} // namespace pleat::x86
