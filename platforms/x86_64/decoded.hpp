#pragma once

#include "platforms/arch/stepping.hpp"
#include "platforms/x86_64/code.hpp"

#include <Zydis/Zydis.h>

namespace pleat::x86 {

/// An Operation as Zydis sees it.
struct Decoded {
    ZydisDecodedInstruction instruction;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
    bool valid;

    explicit Decoded(const Operation& operation, bool with_operands = true) : Decoded(operation.bytes, with_operands) {}

    explicit Decoded(std::span<const std::uint8_t> bytes, bool with_operands = true) {
        ZydisDecoder decoder;
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        valid = ZYAN_SUCCESS(
            with_operands ? ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &instruction, operands.data())
                          : ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(), &instruction));
    }
};

using RegisterMember = decltype(&user_regs_struct::rax);

/// The general register of which this is a part, or null.
inline RegisterMember general_register(ZydisRegister which) {
    using R = user_regs_struct;
    static constexpr std::array members{&R::rax, &R::rcx, &R::rdx, &R::rbx, &R::rsp, &R::rbp, &R::rsi, &R::rdi,
                                        &R::r8,  &R::r9,  &R::r10, &R::r11, &R::r12, &R::r13, &R::r14, &R::r15};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, which);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? members[whole - ZYDIS_REGISTER_RAX] : nullptr;
}

} // namespace pleat::x86
