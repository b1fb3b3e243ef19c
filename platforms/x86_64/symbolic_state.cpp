#include "platforms/x86_64/symbolic_state.hpp"

#include <algorithm>
#include <utility>

namespace pleat::x86 {
namespace {

using namespace dwarf_register;
using Value = FrameRule::Value;

constexpr std::int32_t word = sizeof(Address);

/// Of the general register of which this is a part.
std::uint8_t dwarf_number(ZydisRegister which) {
    constexpr std::array<std::uint8_t, 16> numbers{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, which);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return none;
    return numbers[whole - ZYDIS_REGISTER_RAX];
}

Value plus(Value value, std::int64_t amount) {
    const std::int64_t sum = amount + (value.stored ? value.addend : value.offset);
    if (value.base == none || !(value.stored ? std::in_range<std::int16_t>(sum) : std::in_range<std::int32_t>(sum)))
        return {};
    if (value.stored)
        value.addend = static_cast<std::int16_t>(sum);
    else
        value.offset = static_cast<std::int32_t>(sum);
    return value;
}

bool is_plain(const Value& value, std::uint8_t base) { return value.base == base && !value.stored; }

/// Numerical kernels are mostly made of these, so their operands are not decoded.
bool writes_only_vectors(const ZydisDecodedInstruction& instruction) {
    const ZydisMnemonic name = instruction.mnemonic;
    return instruction.avx.vector_length > 128 && name != ZYDIS_MNEMONIC_VPMOVMSKB &&
           name != ZYDIS_MNEMONIC_VMOVMSKPS && name != ZYDIS_MNEMONIC_VMOVMSKPD;
}

} // namespace

SymbolicState::SymbolicState() {
    for (std::size_t number = 0; number < registers_.size(); ++number)
        registers_[number].base = static_cast<std::uint8_t>(number);
}

SymbolicState::Step SymbolicState::execute(std::span<const std::uint8_t> code, LinkAddress address) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderContext context;
    ZydisDecodedInstruction instruction;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &context, code.data(), code.size(), &instruction)))
        return {};
    Step step{flow_of(instruction), address + instruction.length};
    if (instruction.raw.imm[0].is_relative) step.target = step.next + instruction.raw.imm[0].value.u;
    step.through_table = step.flow == Flow::indirect_jump && instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE;
    if (step.flow == Flow::call || step.flow == Flow::indirect_call) has_popped_ = false;
    if (step.flow != Flow::next || writes_only_vectors(instruction)) return step;

    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
    const std::uint8_t count = instruction.operand_count;
    if (count == 0) return step;
    if (ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder, &context, &instruction, operands.data(), count))) return {};
    apply(instruction, std::span(operands).first(count));
    return step;
}

void SymbolicState::apply(const ZydisDecodedInstruction& instruction, std::span<const ZydisDecodedOperand> operands) {
    const ZydisDecodedOperand& first = operands[0];
    const bool has_constant = operands.size() > 1 && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH: return push(read(first));
    case ZYDIS_MNEMONIC_PUSHFQ: return push({});
    case ZYDIS_MNEMONIC_POP: return write(first, pop());
    case ZYDIS_MNEMONIC_POPFQ: pop(); return;
    case ZYDIS_MNEMONIC_LEAVE:
        set(dwarf_register::stack_pointer, registers_[frame_pointer]);
        return set(frame_pointer, pop());
    case ZYDIS_MNEMONIC_MOV: return write(first, read(operands[1]));
    case ZYDIS_MNEMONIC_LEA: return write(first, address_of(operands[1]));
    case ZYDIS_MNEMONIC_ADD: return write(first, has_constant ? plus(read(first), operands[1].imm.value.s) : Value());
    case ZYDIS_MNEMONIC_SUB: return write(first, has_constant ? plus(read(first), -operands[1].imm.value.s) : Value());
    case ZYDIS_MNEMONIC_XOR:
        cleared_frame_pointer_ |= first.type == ZYDIS_OPERAND_TYPE_REGISTER && operands[1].type == first.type &&
                                  first.reg.value == operands[1].reg.value &&
                                  dwarf_number(first.reg.value) == frame_pointer;
        return write(first, {});
    default:
        for (const ZydisDecodedOperand& operand : operands)
            if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) write(operand, {});
    }
}

Value SymbolicState::address_of(const ZydisDecodedOperand& operand) const {
    const auto& memory = operand.mem;
    const bool is_simple = memory.index == ZYDIS_REGISTER_NONE && memory.segment != ZYDIS_REGISTER_FS &&
                           memory.segment != ZYDIS_REGISTER_GS && memory.base >= ZYDIS_REGISTER_RAX &&
                           memory.base <= ZYDIS_REGISTER_R15;
    return is_simple ? plus(registers_[dwarf_number(memory.base)], memory.disp.value) : Value();
}

Value SymbolicState::read(const ZydisDecodedOperand& operand) const {
    if (operand.size != 8 * word) return {};
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return load(address_of(operand));
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || dwarf_number(operand.reg.value) == none) return {};
    return registers_[dwarf_number(operand.reg.value)];
}

void SymbolicState::write(const ZydisDecodedOperand& operand, Value value) {
    if (operand.size != 8 * word) value = {};
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) store(address_of(operand), value);
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && dwarf_number(operand.reg.value) != none)
        set(dwarf_number(operand.reg.value), value);
}

Value SymbolicState::load(Value address) const {
    if (address.base == none || address.stored) return {};
    if (const auto slot = std::ranges::find(slots_, address, &Slot::address); slot != slots_.end())
        return slot->content;
    address.stored = true;
    return address;
}

void SymbolicState::store(Value address, Value content) {
    if (address.base == none || address.stored) return;
    const auto slot = std::ranges::find(slots_, address, &Slot::address);
    if (slot != slots_.end())
        slot->content = content;
    else if (slots_.size() < slots_.capacity() && (content.base != none || address == stack_pointer()))
        slots_.push_back({address, content});
}

void SymbolicState::set(std::uint8_t number, Value value) {
    if (number == dwarf_register::stack_pointer) {
        has_popped_ = value.base != stack_pointer().base || value.offset > stack_pointer().offset;
        if (value.base == none || value.stored) {
            new_stack_is_ = value.base == new_stack ? Value() : value;
            has_popped_ = new_stack_is_.base != none;
            for (Value& other : registers_)
                if (other.base == new_stack) other = {};
            const auto is_outdated = [](const Slot& slot) {
                return slot.address.base == new_stack || slot.content.base == new_stack;
            };
            slots_.erase(std::remove_if(slots_.begin(), slots_.end(), is_outdated), slots_.end());
            value = {.base = new_stack};
        }
    }
    registers_[number] = value;
}

void SymbolicState::push(Value value) {
    set(dwarf_register::stack_pointer, plus(stack_pointer(), -word));
    store(stack_pointer(), value);
}

Value SymbolicState::pop() {
    const Value value = load(stack_pointer());
    set(dwarf_register::stack_pointer, plus(stack_pointer(), word));
    return value;
}

std::uint32_t SymbolicState::unchanged() const {
    std::uint32_t bits = 0;
    for (std::size_t number = 0; number < registers_.size(); ++number)
        if (registers_[number] == Value{.base = static_cast<std::uint8_t>(number)}) bits |= 1U << number;
    return bits;
}

std::optional<FrameRule> SymbolicState::rule_at_start() const {
    const Value end = plus(stack_pointer(), word);
    FrameRule rule{.cfa = end.base == new_stack ? plus(new_stack_is_, end.offset) : end};
    for (std::size_t i = 0; i < restored.size(); ++i) {
        const Value value = restored[i] == program_counter ? load(stack_pointer()) : registers_[restored[i]];
        if (value.base != new_stack) {
            rule.registers[i] = value;
        } else if (end.base == new_stack) {
            rule.registers[i] = plus({.base = cfa, .offset = value.offset}, -std::int64_t{end.offset});
            rule.registers[i].stored = value.stored;
            rule.registers[i].addend = value.addend;
        }
    }
    return rule.cfa.base == none || rule.registers.front().base == none ? std::nullopt : std::optional(rule);
}

Value SymbolicState::saved(const Value& content) const {
    for (const Slot& slot : slots_) {
        if (slot.content != content) continue;
        Value place;
        if (slot.address.base == dwarf_register::stack_pointer)
            place = plus({.base = cfa, .offset = slot.address.offset}, -word);
        else if (slot.address.base == new_stack && stack_pointer().base == new_stack)
            place = plus({.base = dwarf_register::stack_pointer, .offset = slot.address.offset},
                         -std::int64_t{stack_pointer().offset});
        place.stored = true;
        if (place.base != none) return place;
    }
    return {};
}

std::optional<FrameRule> SymbolicState::rule_here() const {
    constexpr std::uint8_t sp = dwarf_register::stack_pointer;
    FrameRule rule;
    rule.registers.front() = {.base = cfa, .stored = true, .offset = -word};
    for (std::size_t i = 1; i < restored.size(); ++i) {
        const Value first{.base = restored[i]};
        rule.registers[i] = saved(first);
        if (rule.registers[i].base == none && registers_[restored[i]] == first) rule.registers[i] = first;
    }
    const Value callers_frame{.base = frame_pointer};
    rule.outermost = cleared_frame_pointer_ && saved(callers_frame).base == none &&
                     std::ranges::count(registers_, callers_frame) == 0;

    const auto through = [&](std::uint8_t number) {
        if (rule.cfa.base == none && is_plain(registers_[number], sp))
            rule.cfa = plus({.base = number, .offset = word}, -std::int64_t{registers_[number].offset});
    };
    // On another path the stack pointer may have moved by a variable amount.
    if (registers_[frame_pointer].offset == -word) through(frame_pointer);
    through(sp);
    for (const std::uint8_t number : std::span(restored).subspan(1)) through(number);
    for (const Slot& slot : slots_)
        if (rule.cfa.base == none && is_plain(slot.content, sp) && saved(slot.content).base == sp)
            rule.cfa = plus(saved(slot.content), std::int64_t{word} - slot.content.offset);
    for (std::uint8_t number = 0; number < program_counter; ++number) through(number);
    return rule.cfa.base != none || rule.outermost ? std::optional(rule) : std::nullopt;
}

} // namespace pleat::x86
