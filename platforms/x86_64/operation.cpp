#include "platforms/arch/stepping.hpp"

#include "platforms/x86_64/decoded.hpp"

namespace pleat::arch {

using namespace x86;

namespace {

using Kind = Operation::Kind;

Kind kind_of(const ZydisDecodedInstruction& instruction) {
    if (instruction.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
        return Kind::repeated;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL) return Kind::system_call;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_PUSHFQ || instruction.mnemonic == ZYDIS_MNEMONIC_PUSHF)
        return Kind::saves_flags;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_POPFQ || instruction.mnemonic == ZYDIS_MNEMONIC_POPF)
        return Kind::restores_flags;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL) return Kind::call;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_RET) return Kind::ret;
    return instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE ? Kind::plain : Kind::transfer;
}

std::uint64_t value_of(ZydisRegister which, const Registers& registers) {
    const auto member = general_register(which);
    return member ? registers.native.*member : 0;
}

} // namespace

void Operation::decode(std::size_t valid_bytes) {
    const Decoded decoded(*this, false);
    if (!decoded.valid || decoded.instruction.length > valid_bytes) return;
    size = decoded.instruction.length;
    kind = kind_of(decoded.instruction);
    mnemonic = decoded.instruction.mnemonic;
}

std::string Operation::label() const {
    std::string name = ZydisMnemonicGetString(static_cast<ZydisMnemonic>(mnemonic));
    for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
    return name;
}

std::string Operation::text() const {
    const Decoded decoded(*this);
    if (!decoded.valid) return "(no instruction)";
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              static_cast<ZyanUPointer>(ZYDIS_PADDING_DISABLED));
    std::array<char, 256> buffer{};
    ZydisFormatterFormatInstruction(&formatter, &decoded.instruction, decoded.operands.data(),
                                    decoded.instruction.operand_count_visible, buffer.data(), buffer.size(), address,
                                    nullptr);
    return buffer.data();
}

bool Operation::writes(const Registers& registers, Address begin, std::size_t length) const {
    const Decoded decoded(*this);
    for (std::size_t i = 0; decoded.valid && i < decoded.instruction.operand_count; ++i) {
        const ZydisDecodedOperand& operand = decoded.operands[i];
        if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || !(operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) continue;
        if (operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB) return true; // it may scatter anywhere
        const Address base = operand.mem.base == ZYDIS_REGISTER_RIP ? end() : value_of(operand.mem.base, registers);
        const Address segment = operand.mem.segment == ZYDIS_REGISTER_FS ? registers.thread_pointer() : 0;
        const Address start = segment + base + value_of(operand.mem.index, registers) * operand.mem.scale +
                              static_cast<Address>(operand.mem.disp.value);
        const std::size_t reach = operand.size / 8 * (kind == Kind::repeated ? rounds_left(registers) : 1);
        if (start < begin + length && begin < start + reach) return true;
    }
    return false;
}

std::uint64_t rounds_left(const Registers& registers) { return registers.native.rcx; }

/// A watchpoint stops the thread after the store, and instructions cannot be decoded backwards.
Operation last_writer(const MemoryReader& read, std::optional<Address> function, const Registers& registers,
                      Address begin, std::size_t size) {
    const auto operation_at = [&](Address address) {
        Operation operation{.address = address};
        operation.decode(read(address, operation.bytes));
        return operation;
    };
    const Address pc = registers.pc();
    Operation before = function ? operation_at(*function) : Operation{};
    while (before.size > 0 && before.end() < pc) before = operation_at(before.end());
    for (std::size_t length = 1; before.end() != pc && length <= before.bytes.size(); ++length)
        if (const Operation guess = operation_at(pc - length);
            guess.size == length && guess.writes(registers, begin, size))
            before = guess;
    // A repeated instruction stops in the middle of its work.
    const Operation current = operation_at(pc);
    const bool repeating =
        current.kind == Kind::repeated && rounds_left(registers) != 0 && !before.writes(registers, begin, size);
    return repeating || before.end() != pc ? current : before;
}

} // namespace pleat::arch
