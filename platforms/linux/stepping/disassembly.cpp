#include "platforms/linux/stepping/disassembly.hpp"

#include "common/text.hpp"

#include <Zydis/Zydis.h>
#include <cstring>
#include <fmt/core.h>

namespace pleat {
namespace {

using Kind = Operation::Kind;

struct Decoded {
    ZydisDecodedInstruction instruction;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
    bool valid;

    explicit Decoded(const Operation& operation, bool with_operands = true) {
        ZydisDecoder decoder;
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        const auto& bytes = operation.bytes;
        valid = ZYAN_SUCCESS(
            with_operands ? ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &instruction, operands.data())
                          : ZydisDecoderDecodeInstruction(&decoder, nullptr, bytes.data(), bytes.size(), &instruction));
    }
};

Kind kind_of(const ZydisDecodedInstruction& instruction) {
    if (instruction.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
        return Kind::repeated;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL) return Kind::system_call;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_PUSHFQ || instruction.mnemonic == ZYDIS_MNEMONIC_PUSHF)
        return Kind::push_flags;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL) return Kind::call;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_RET) return Kind::ret;
    return instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE ? Kind::plain : Kind::transfer;
}

std::uint64_t value_of(ZydisRegister which, const Registers& r) {
    const std::array<std::uint64_t, 16> general{r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
                                                r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, which);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? general[whole - ZYDIS_REGISTER_RAX] : 0;
}

} // namespace

Operation Operation::at(const Process& process, Address address) {
    Operation operation{.address = address};
    process.read(address, operation.bytes);
    if (const Decoded decoded(operation, false); decoded.valid) {
        operation.size = decoded.instruction.length;
        operation.kind = kind_of(decoded.instruction);
        operation.mnemonic = decoded.instruction.mnemonic;
    }
    return operation;
}

Operation Operation::last_writer(const Process& process, const Registers& registers, Address begin, std::size_t size) {
    // Instructions cannot be read backwards, so start from that of the function.
    Operation before;
    const LoadedModule* const loaded = process.space.module_at(registers.rip - 1);
    if (const Function* function = loaded ? loaded->module->function_at(registers.rip - 1 - loaded->bias) : nullptr)
        for (before = at(process, loaded->bias + function->address); before.size > 0 && before.end() < registers.rip;)
            before = at(process, before.end());
    for (std::size_t length = 1; before.end() != registers.rip && length <= before.bytes.size(); ++length)
        if (const Operation guess = at(process, registers.rip - length);
            guess.size == length && guess.writes(registers, begin, size))
            before = guess;
    // A repeated instruction stops in the middle of its work.
    const Operation current = at(process, registers.rip);
    const bool repeating =
        current.kind == Kind::repeated && registers.rcx != 0 && !before.writes(registers, begin, size);
    return repeating || before.end() != registers.rip ? current : before;
}

std::optional<Address> Operation::jump_destination(std::uint64_t flags) const {
    const bool is_short = size == 2 && (bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70);
    const bool is_near =
        (size == 5 && bytes[0] == 0xe9) || (size == 6 && bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
    if (!is_short && !is_near) return std::nullopt;
    std::int32_t distance = static_cast<std::int8_t>(bytes[1]);
    if (is_near) std::memcpy(&distance, &bytes[size - sizeof distance], sizeof distance);

    const bool carry = flags & 0x1, parity = flags & 0x4, zero = flags & 0x40, sign = flags & 0x80,
               overflow = flags & 0x800;
    const std::array conditions{
        overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow};
    const unsigned code = bytes[size == 6 ? 1 : 0] & 0xf; // its lowest bit negates
    const bool taken = mnemonic == ZYDIS_MNEMONIC_JMP || conditions[code / 2] != (code % 2 == 1);
    return end() + (taken ? static_cast<Address>(distance) : 0);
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
        const Address start = base + value_of(operand.mem.index, registers) * operand.mem.scale +
                              static_cast<Address>(operand.mem.disp.value);
        const std::size_t reach = operand.size / 8 * (kind == Kind::repeated ? registers.rcx : 1);
        if (start < begin + length && begin < start + reach) return true;
    }
    return false;
}

std::vector<std::pair<const char*, std::uint64_t>> named_registers(const Registers& r) {
    return {{"rax", r.rax}, {"rbx", r.rbx}, {"rcx", r.rcx}, {"rdx", r.rdx}, {"rsi", r.rsi}, {"rdi", r.rdi},
            {"rbp", r.rbp}, {"rsp", r.rsp}, {"r8", r.r8},   {"r9", r.r9},   {"r10", r.r10}, {"r11", r.r11},
            {"r12", r.r12}, {"r13", r.r13}, {"r14", r.r14}, {"r15", r.r15}, {"rip", r.rip}, {"flags", r.eflags}};
}

std::string place_name(const Process& process, Address address) {
    const LoadedModule* const loaded = process.space.module_at(address);
    const Function* const function = loaded ? loaded->module->function_at(address - loaded->bias) : nullptr;
    if (!function) return fmt::format("{:#x}", address);
    return fmt::format("{}+{:#x}", joined(loaded->procedure_path(*function), "/"),
                       address - loaded->bias - function->address);
}

} // namespace pleat
