#include "platforms/x86_64/table_tracker.hpp"

namespace pleat::x86 {
namespace {

ZydisRegister whole(ZydisRegister part) { return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part); }

std::optional<std::size_t> number_of(ZydisRegister part) {
    return general_register(part) ? std::optional<std::size_t>(whole(part) - ZYDIS_REGISTER_RAX) : std::nullopt;
}

Offset displacement_of(const ZydisDecodedOperand& memory, Offset end) {
    return static_cast<Offset>(memory.mem.disp.value) + (memory.mem.base == ZYDIS_REGISTER_RIP ? end : 0);
}

/// An immediate is extended by its sign, but the checks of an index are unsigned.
std::uint32_t constant_of(const Decoded& decoded) {
    return static_cast<std::uint32_t>(extended(decoded.operands[1].imm.value.u, decoded.operands[0].size, false));
}

} // namespace

TableTracker::Location TableTracker::location_of(const ZydisDecodedOperand& operand, Offset end) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return {whole(operand.reg.value), std::nullopt};
    return {operand.mem.base, displacement_of(operand, end)};
}

TableTracker::Value TableTracker::sum(const Value& first, const Value& second) {
    using enum Value::Kind;
    if (first.kind == address && second.kind == distance) return sum(second, first);
    if (first.kind != distance || second.kind != address) return {};
    return {target, {first.table.address, second.table.address, first.table.count}};
}

TableTracker::Value TableTracker::in(ZydisRegister which) const {
    const auto number = number_of(which);
    return number ? registers_[*number] : Value();
}

TableTracker::Value TableTracker::read(const ZydisDecodedOperand& operand, Offset end) const {
    using enum Value::Kind;
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return in(operand.reg.value);
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return {address, {static_cast<Offset>(operand.imm.value.u)}};
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return {};
    if (in_memory_.count > 0 && in_memory_.location == location_of(operand, end))
        return {index, {.count = in_memory_.count}};
    if (operand.mem.index == ZYDIS_REGISTER_NONE || (operand.size != 32 && operand.size != 64)) return {};
    Value base = operand.mem.base == ZYDIS_REGISTER_NONE ? Value{address} : in(operand.mem.base);
    Value place = in(operand.mem.index);
    if (base.kind != address && operand.mem.scale == 1) std::swap(base, place);
    if (base.kind != address) return {};
    return {operand.size == 32 ? distance : target,
            {base.table.address + displacement_of(operand, end), 0, place.kind == index ? place.table.count : 0}};
}

/// What the instruction leaves in the register that it writes.
TableTracker::Value TableTracker::result(const Decoded& decoded, Offset end) const {
    using enum Value::Kind;
    const ZydisDecodedOperand& source = decoded.operands[1];
    switch (decoded.instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE: return read(source, end);
    case ZYDIS_MNEMONIC_ADD: return sum(read(decoded.operands[0], end), read(source, end));
    case ZYDIS_MNEMONIC_AND:
        return source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? Value{index, {.count = constant_of(decoded) + 1}}
                                                           : Value();
    case ZYDIS_MNEMONIC_LEA:
        if (source.mem.base == ZYDIS_REGISTER_RIP) return {address, {displacement_of(source, end)}};
        // Without optimisation, an index is scaled before it is used.
        if (source.mem.base == ZYDIS_REGISTER_NONE && in(source.mem.index).kind == index) return in(source.mem.index);
        return sum(in(source.mem.base), in(source.mem.index));
    default: return {};
    }
}

void TableTracker::apply(const Limit& limit) {
    if (limit.count == 0) return;
    if (limit.location.displacement)
        in_memory_ = limit;
    else if (const auto number = number_of(limit.location.base))
        registers_[*number] = {Value::Kind::index, {.count = limit.count}};
}

std::optional<JumpTable> TableTracker::step(const Decoded& decoded, Offset end) {
    if_taken_ = {};
    if (!decoded.valid) return std::nullopt;
    const ZydisDecodedInstruction& instruction = decoded.instruction;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_JMP) {
        const Value value = read(decoded.operands[0], end);
        return value.kind == Value::Kind::target ? std::optional(value.table) : std::nullopt;
    }
    if (instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) in_memory_ = {};
    const Limit inclusive{compared_.location, compared_.count == 0 ? 0 : compared_.count + 1};
    if (instruction.mnemonic == ZYDIS_MNEMONIC_JNBE) apply(inclusive);
    if (instruction.mnemonic == ZYDIS_MNEMONIC_JNB) apply(compared_);
    if (instruction.mnemonic == ZYDIS_MNEMONIC_JBE) if_taken_ = inclusive;
    if (instruction.mnemonic == ZYDIS_MNEMONIC_JB) if_taken_ = compared_;
    if (instruction.cpu_flags && instruction.cpu_flags->modified != 0) compared_ = {};
    if (instruction.mnemonic == ZYDIS_MNEMONIC_CMP && decoded.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        compared_ = {location_of(decoded.operands[0], end), constant_of(decoded)};

    const Value written = result(decoded, end);
    for (std::size_t i = 0; i < instruction.operand_count; ++i) {
        const ZydisDecodedOperand& operand = decoded.operands[i];
        if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || !(operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (const auto number = number_of(operand.reg.value)) registers_[*number] = written;
        if (compared_.location.base == whole(operand.reg.value) && number_of(operand.reg.value)) compared_ = {};
    }
    return std::nullopt;
}

TableTracker TableTracker::taken() const {
    TableTracker there = *this;
    // A limit that holds only because the branch was not taken must not follow it.
    for (Value& value : there.registers_)
        if (value.kind == Value::Kind::index) value = {};
    there.in_memory_ = {};
    there.apply(if_taken_);
    return there;
}

} // namespace pleat::x86
