#include "platforms/x86_64/instruction.hpp"

#include <Zydis/Decoder.h>

namespace pleat::x86 {
namespace {

const ZydisDecoder decoder = [] {
    ZydisDecoder made;
    ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return made;
}();

/// The six arithmetic flags, side by side.
std::uint8_t packed(ZydisAccessedFlagsMask flags) {
    return static_cast<std::uint8_t>((flags & 1) | (flags >> 1 & 2) | (flags >> 2 & 4) | (flags >> 3 & 24) |
                                     (flags >> 6 & 32));
}

Flow flow_of(const ZydisDecodedInstruction& decoded) {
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

/// A thread waits in a system call, and is cancelled, cloned and restarted there; traps report their address.
bool is_fixed(const ZydisDecodedInstruction& decoded, Flow flow) {
    return flow == Flow::stop || decoded.meta.category == ZYDIS_CATEGORY_SYSCALL ||
           decoded.meta.category == ZYDIS_CATEGORY_INTERRUPT || decoded.mnemonic == ZYDIS_MNEMONIC_XBEGIN ||
           decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
}

void read_operand(const ZydisDecodedInstruction& decoded, Instruction& instruction) {
    const auto& raw = decoded.raw;
    if (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) instruction.modrm_at = raw.modrm.offset;
    if (raw.imm[0].is_relative) {
        instruction.target = instruction.end() + static_cast<Offset>(raw.imm[0].value.s);
    } else if (instruction.modrm_at != 0 && raw.modrm.mod != 3) {
        const bool has_index_byte = raw.modrm.rm == 4;
        instruction.relative = raw.modrm.mod == 0 && raw.modrm.rm == 5;
        instruction.takes_address = decoded.mnemonic == ZYDIS_MNEMONIC_LEA;
        instruction.may_fault = !instruction.relative && !instruction.takes_address && !instruction.padding &&
                                !(has_index_byte && raw.sib.base == 4 && raw.rex.B == 0);
        if (instruction.relative)
            instruction.target = instruction.end() + static_cast<Offset>(raw.disp.value);
        else if (has_index_byte && raw.modrm.mod == 0 && raw.sib.base == 5)
            instruction.target = static_cast<Offset>(raw.disp.value);
    } else if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && raw.imm[0].size >= 32) {
        instruction.target = static_cast<Offset>(raw.imm[0].value.u);
        instruction.takes_address = true;
    }
}

} // namespace

Instruction decode(std::span<const std::uint8_t> bytes, Offset address) {
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(), &decoded)))
        return {.address = address, .size = 1, .fixed = true};

    Instruction instruction{.address = address, .size = decoded.length, .flow = flow_of(decoded)};
    instruction.padding = decoded.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
    instruction.fixed = is_fixed(decoded, instruction.flow);
    instruction.uses_gs = (decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS && !instruction.padding) ||
                          decoded.mnemonic == ZYDIS_MNEMONIC_WRGSBASE;
    read_operand(decoded, instruction);
    if (const ZydisAccessedFlags* const flags = decoded.cpu_flags; flags && !instruction.fixed) {
        instruction.flags_read = packed(flags->tested);
        // A shift by 0 and a repeat of 0 change nothing.
        if (decoded.meta.category != ZYDIS_CATEGORY_SHIFT && decoded.meta.category != ZYDIS_CATEGORY_ROTATE &&
            decoded.meta.category != ZYDIS_CATEGORY_STRINGOP)
            instruction.flags_written = packed(flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
    }
    return instruction;
}

} // namespace pleat::x86
