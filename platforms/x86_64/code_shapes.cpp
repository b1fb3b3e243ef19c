#include "platforms/arch/code_shapes.hpp"

#include "platforms/x86_64/decoding.hpp"

namespace pleat::arch {
namespace {

constexpr std::uint64_t longest_spin_loop = 64;

std::optional<ZydisDecodedInstruction> decode_at(const Module& module, LinkAddress address) {
    return x86::decode_first(module.bytes_at(address));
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

std::uint64_t fixed_frame_size(const Module& module, const Function& function) {
    std::uint64_t size = 0;
    for (LinkAddress at = function.address; at < function.address + function.size;) {
        const auto instruction = decode_at(module, at);
        if (!instruction || instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) break;
        const auto& raw = instruction->raw;
        const bool constant_to_rsp = raw.imm[0].size > 0 && raw.modrm.mod == 3 && raw.modrm.rm == 4 && !raw.rex.B;
        if (instruction->mnemonic == ZYDIS_MNEMONIC_PUSH) size += sizeof(Address);
        if (instruction->mnemonic == ZYDIS_MNEMONIC_SUB && constant_to_rsp) size += raw.imm[0].value.u;
        if (instruction->mnemonic == ZYDIS_MNEMONIC_ADD && constant_to_rsp) size -= raw.imm[0].value.u;
        at += instruction->length;
    }
    return size;
}

} // namespace pleat::arch
