#pragma once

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

} // namespace pleat::x86
