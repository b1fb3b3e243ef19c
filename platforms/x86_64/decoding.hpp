#pragma once

#include "platforms/arch/code_map.hpp"

#include <Zydis/Zydis.h>
#include <cstdint>
#include <optional>
#include <span>

namespace pleat::x86 {

/// The instruction at the start of `code`, without its operands.
inline std::optional<ZydisDecodedInstruction> decode_first(std::span<const std::uint8_t> code) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &instruction)))
        return std::nullopt;
    return instruction;
}

inline arch::Flow flow_of(const ZydisDecodedInstruction& decoded) {
    using arch::Flow;
    const bool direct = decoded.raw.imm[0].is_relative;
    switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL: return direct ? Flow::call : Flow::indirect_call;
    case ZYDIS_MNEMONIC_JMP: return direct ? Flow::jump : Flow::indirect_jump;
    case ZYDIS_MNEMONIC_RET: return Flow::ret;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3: return Flow::stop;
    default: return direct ? Flow::branch : Flow::next;
    }
}

} // namespace pleat::x86
