#include "platforms/arch/stepping.hpp"

#include "platforms/x86_64/decoded.hpp"

#include <algorithm>

namespace pleat::arch {

using namespace x86;

namespace {

constexpr std::uint64_t low_flags = 0xd5, overflow_flag = 0x800;

/// `code` is the low half of the opcode of a conditional jump, move or set. Its lowest bit negates.
bool condition_holds(unsigned code, std::uint64_t flags) {
    const bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40, sign = flags & 0x80,
               overflow = flags & overflow_flag;
    const std::array conditions{
        overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow};
    return conditions[code % 16 / 2] != (code % 2 == 1);
}

/// Has this processor do it, so that every flag comes out as it would in the program.
template <class Word>
std::optional<std::uint64_t> calculate(ZydisMnemonic mnemonic, Word target, Word source, user_regs_struct& registers) {
    // As lahf and seto leave them in ax.
    auto flags = static_cast<std::uint16_t>((registers.eflags & low_flags) << 8 | (registers.eflags >> 11 & 1));
#define PLEAT_RUN(instruction)                                                                                         \
    asm("add $127, %%al; sahf; " instruction "; lahf; seto %%al" : "+&a"(flags), "+r"(target) : "c"(source) : "cc")
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADD: PLEAT_RUN("add %2, %1"); break;
    case ZYDIS_MNEMONIC_SUB: PLEAT_RUN("sub %2, %1"); break;
    case ZYDIS_MNEMONIC_AND: PLEAT_RUN("and %2, %1"); break;
    case ZYDIS_MNEMONIC_OR: PLEAT_RUN("or %2, %1"); break;
    case ZYDIS_MNEMONIC_XOR: PLEAT_RUN("xor %2, %1"); break;
    case ZYDIS_MNEMONIC_CMP: PLEAT_RUN("cmp %2, %1"); break;
    case ZYDIS_MNEMONIC_TEST: PLEAT_RUN("test %2, %1"); break;
    case ZYDIS_MNEMONIC_INC: PLEAT_RUN("inc %1"); break;
    case ZYDIS_MNEMONIC_DEC: PLEAT_RUN("dec %1"); break;
    case ZYDIS_MNEMONIC_NEG: PLEAT_RUN("neg %1"); break;
    case ZYDIS_MNEMONIC_NOT: PLEAT_RUN("not %1"); break;
    case ZYDIS_MNEMONIC_SHL: PLEAT_RUN("shl %%cl, %1"); break;
    case ZYDIS_MNEMONIC_SHR: PLEAT_RUN("shr %%cl, %1"); break;
    case ZYDIS_MNEMONIC_SAR: PLEAT_RUN("sar %%cl, %1"); break;
    default: return std::nullopt;
    }
#undef PLEAT_RUN
    registers.eflags =
        (registers.eflags & ~(low_flags | overflow_flag)) | (flags >> 8 & low_flags) | (flags & 1) * overflow_flag;
    return target;
}

/// One instruction whose operands are all general registers or constants, or an address that is not followed.
class Calculation {
public:
    Calculation(const Decoded& decoded, user_regs_struct& registers)
        : instruction_(decoded.instruction), registers_(registers),
          operands_(std::span(decoded.operands).first(instruction_.operand_count_visible)) {}

    /// Returns whether it could. If not, the registers are spoilt.
    bool run() {
        if (instruction_.mnemonic == ZYDIS_MNEMONIC_ENDBR64) return true;
        // Later processors give a meaning to the other no-operations.
        if (instruction_.mnemonic == ZYDIS_MNEMONIC_NOP)
            return instruction_.opcode == 0x90 || instruction_.opcode == 0x1f;
        if (operands_.empty() || !std::ranges::all_of(operands_, is_simple) || instruction_.address_width != 64)
            return false;
        if (operands_[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return jump();
        const auto value = result();
        if (value && (operands_[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) store(*value);
        return value.has_value();
    }

private:
    static bool is_simple(const ZydisDecodedOperand& operand) {
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN;
        if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        const ZydisRegister which = operand.reg.value;
        return general_register(which) && (which < ZYDIS_REGISTER_AH || which > ZYDIS_REGISTER_BH);
    }

    bool jump() {
        const unsigned opcode = instruction_.opcode;
        const bool conditional =
            instruction_.meta.category == ZYDIS_CATEGORY_COND_BR && opcode >= 0x70 && opcode < 0x90;
        if (instruction_.raw.prefix_count != 0 || !(conditional || instruction_.mnemonic == ZYDIS_MNEMONIC_JMP))
            return false;
        if (!conditional || condition_holds(opcode, registers_.eflags)) registers_.rip += operands_[0].imm.value.u;
        return true;
    }

    std::uint64_t whole(ZydisRegister which) const {
        if (which == ZYDIS_REGISTER_RIP) return registers_.rip;
        return which == ZYDIS_REGISTER_NONE ? 0 : registers_.*general_register(which);
    }

    /// Bits beyond the operand's size may be anything.
    std::uint64_t value_of(const ZydisDecodedOperand& operand) const {
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return whole(operand.reg.value);
        if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return operand.imm.value.u;
        return whole(operand.mem.base) + whole(operand.mem.index) * operand.mem.scale +
               static_cast<std::uint64_t>(operand.mem.disp.value);
    }

    std::optional<std::uint64_t> result() {
        const std::uint64_t target = value_of(operands_.front()), source = value_of(operands_.back());
        const bool holds = condition_holds(instruction_.opcode, registers_.eflags);
        if (instruction_.meta.category == ZYDIS_CATEGORY_CMOV) return holds ? source : target;
        if (instruction_.meta.category == ZYDIS_CATEGORY_SETCC) return holds;
        switch (instruction_.mnemonic) {
        case ZYDIS_MNEMONIC_MOV:
        case ZYDIS_MNEMONIC_LEA: return source;
        case ZYDIS_MNEMONIC_MOVZX: return extended(source, operands_.back().size, false);
        case ZYDIS_MNEMONIC_MOVSX:
        case ZYDIS_MNEMONIC_MOVSXD: return extended(source, operands_.back().size, true);
        default: break;
        }
        switch (operands_.front().size) {
        case 8: return calculate<std::uint8_t>(instruction_.mnemonic, target, source, registers_);
        case 16: return calculate<std::uint16_t>(instruction_.mnemonic, target, source, registers_);
        case 32: return calculate<std::uint32_t>(instruction_.mnemonic, target, source, registers_);
        default: return calculate<std::uint64_t>(instruction_.mnemonic, target, source, registers_);
        }
    }

    /// Writing 32 bits clears the upper half; writing fewer leaves the rest.
    void store(std::uint64_t value) {
        const std::size_t bits = operands_.front().size;
        auto& target = registers_.*general_register(operands_.front().reg.value);
        target = (bits < 32 ? target >> bits << bits : 0) | extended(value, bits, false);
    }

    const ZydisDecodedInstruction& instruction_;
    user_regs_struct& registers_;
    std::span<const ZydisDecodedOperand> operands_;
};

} // namespace

std::optional<Registers> emulate(const Operation& operation, const Registers& before) {
    if (operation.size == 0 ||
        (operation.kind != Operation::Kind::plain && operation.kind != Operation::Kind::transfer))
        return std::nullopt;
    const Decoded decoded(operation);
    Registers after = before;
    after.set_pc(operation.end());
    return decoded.valid && Calculation(decoded, after.native).run() ? std::optional(after) : std::nullopt;
}

} // namespace pleat::arch
