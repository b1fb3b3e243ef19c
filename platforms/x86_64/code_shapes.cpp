#include "platforms/arch/code_shapes.hpp"

#include "platforms/x86_64/decoded.hpp"
#include "platforms/x86_64/decoding.hpp"

namespace pleat::arch {
namespace {

constexpr std::uint64_t longest_spin_loop = 64;

std::optional<ZydisDecodedInstruction> decode_at(const Module& module, LinkAddress address) {
    return x86::decode_first(module.bytes_at(address));
}

bool is_register(const ZydisDecodedOperand& operand, ZydisRegister which) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value == which;
}

std::optional<LinkAddress> direct_target(const ZydisDecodedInstruction& instruction, LinkAddress address) {
    if (!instruction.raw.imm[0].is_relative) return std::nullopt;
    return address + instruction.length + instruction.raw.imm[0].value.u;
}

bool pauses_between(const Module& module, LinkAddress begin, LinkAddress end) {
    for (LinkAddress at = begin; at < end;) {
        const auto instruction = decode_at(module, at);
        if (!instruction) return false;
        if (instruction->mnemonic == ZYDIS_MNEMONIC_PAUSE) return true;
        at += instruction->length;
    }
    return false;
}

} // namespace

bool in_spin_loop(const Module& module, LinkAddress address) {
    for (LinkAddress at = address; at < address + longest_spin_loop;) {
        const auto instruction = decode_at(module, at);
        if (!instruction || instruction->mnemonic == ZYDIS_MNEMONIC_RET) break;
        const auto target = direct_target(*instruction, at);
        if (target && *target <= address && at - *target <= longest_spin_loop && pauses_between(module, *target, at))
            return true;
        at += instruction->length;
    }
    // In a longer loop, most of the time still falls just behind the pause.
    return pauses_between(module, address - 2, address - 1);
}

FrameShape frame_shape(const Module& module, const Function& function) {
    FrameShape shape;
    bool in_prologue = true;
    for (LinkAddress at = function.address; at < function.address + function.size && !shape.varies;) {
        const x86::Decoded decoded(module.bytes_at(at));
        if (!decoded.valid) break;
        at += decoded.instruction.length;
        const ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
        const ZydisDecodedOperand& target = decoded.operands[0];
        const ZydisDecodedOperand& source = decoded.operands[1];
        in_prologue &= decoded.instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE;
        if (in_prologue && mnemonic == ZYDIS_MNEMONIC_PUSH) shape.fixed_size += sizeof(Address);
        if (!is_register(target, ZYDIS_REGISTER_RSP)) continue;
        const bool by_constant = source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        if (in_prologue && by_constant && mnemonic == ZYDIS_MNEMONIC_SUB) shape.fixed_size += source.imm.value.u;
        if (in_prologue && by_constant && mnemonic == ZYDIS_MNEMONIC_ADD) shape.fixed_size -= source.imm.value.u;
        shape.varies = mnemonic == ZYDIS_MNEMONIC_AND || (mnemonic == ZYDIS_MNEMONIC_SUB && !by_constant) ||
                       (mnemonic == ZYDIS_MNEMONIC_MOV && !is_register(source, ZYDIS_REGISTER_RBP));
    }
    return shape;
}

} // namespace pleat::arch
