#include "platforms/elf/look_ahead.hpp"

#include "platforms/x86_64/decoding.hpp"

#include <algorithm>
#include <utility>

namespace pleat {
namespace {

using namespace dwarf_register;
using Value = FrameRule::Value;

constexpr std::int64_t word = sizeof(Address);
/// Memory further above the stack pointer is not taken for stack.
constexpr Address largest_frame = 64 * 1024;
/// No prologue or epilogue leaves the stack pointer alone for so many instructions.
constexpr int steady_instructions = 8;
constexpr std::size_t most_branches = 32, most_stores = 256;
constexpr std::array<std::uint8_t, 9> lost_in_calls{0, 1, 2, 4, 5, 8, 9, 10, 11};

/// Of the general register of which this is a part, or `none`.
std::uint8_t number_of(ZydisRegister which) {
    constexpr std::array<std::uint8_t, 16> numbers{0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, which);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? numbers[whole - ZYDIS_REGISTER_RAX]
                                                                      : std::uint8_t{none};
}

struct Instruction {
    ZydisDecodedInstruction head;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
};

/// The state on one path through the code, in terms of the registers and the stack at its start.
class Path {
public:
    Path(const FrameValues& frame, Address start) : pc(start), frame_(&frame), top_(*frame.registers[stack_pointer]) {
        for (std::uint8_t number = 0; number < program_counter; ++number) registers_[number].base = number;
    }

    Address pc;
    int steady_for = 0; ///< instructions since the stack pointer moved
    bool has_just_saved_frame_pointer = false;

    Value value_of(const ZydisDecodedOperand& operand) const {
        if (operand.size != 64) return {};
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return registers_[number_of(operand.reg.value)];
        return operand.type == ZYDIS_OPERAND_TYPE_MEMORY ? load(address_of(operand)) : Value{};
    }

    /// For a frame of that size. One of more than a word has the frame pointer saved.
    FrameRule rule(std::int64_t frame_size) const {
        FrameRule rule{.cfa = plus(registers_[stack_pointer], frame_size)};
        for (std::size_t i = 0; i < restored.size(); ++i) rule.registers[i] = registers_[restored[i]];
        rule.registers[0] = load(plus(rule.cfa, -word));
        if (frame_size > word) rule.registers[1] = load(plus(rule.cfa, -2 * word));
        return rule;
    }

    /// Any instruction but a jump or a return.
    void run(const Instruction& instruction) {
        const ZydisDecodedOperand &target = instruction.operands[0], &source = instruction.operands[1];
        const bool has_constant = instruction.head.operand_count_visible == 2 &&
                                  source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                                  std::in_range<std::int32_t>(source.imm.value.s);
        ++steady_for;
        has_just_saved_frame_pointer = false;
        switch (instruction.head.mnemonic) {
        case ZYDIS_MNEMONIC_PUSH:
            has_just_saved_frame_pointer = is_register(target, ZYDIS_REGISTER_RBP);
            return push(value_of(target));
        case ZYDIS_MNEMONIC_PUSHFQ: return push({});
        case ZYDIS_MNEMONIC_POP: return assign(target, pop());
        case ZYDIS_MNEMONIC_POPFQ: pop(); return;
        case ZYDIS_MNEMONIC_LEAVE: set(stack_pointer, registers_[frame_pointer]); return set(frame_pointer, pop());
        case ZYDIS_MNEMONIC_CALL:
            for (const std::uint8_t number : lost_in_calls) set(number, {});
            return;
        case ZYDIS_MNEMONIC_MOV: return assign(target, value_of(source));
        case ZYDIS_MNEMONIC_LEA: return assign(target, address_of(source));
        case ZYDIS_MNEMONIC_ADD:
            return assign(target, has_constant ? plus(value_of(target), source.imm.value.s) : Value{});
        case ZYDIS_MNEMONIC_SUB:
            return assign(target, has_constant ? plus(value_of(target), -source.imm.value.s) : Value{});
        case ZYDIS_MNEMONIC_AND:
            return assign(target, has_constant ? masked(value_of(target), source.imm.value.u) : Value{});
        default:
            for (const ZydisDecodedOperand& operand :
                 std::span(instruction.operands).first(instruction.head.operand_count))
                if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
                    assign(operand, {});
        }
    }

    static bool is_register(const ZydisDecodedOperand& operand, ZydisRegister which) {
        return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value == which;
    }

private:
    struct Store {
        std::int32_t offset;
        Value value;
    };

    /// From the stack pointer at the start, if the value is near that.
    std::optional<std::int32_t> offset_of(Value address) const {
        const std::optional<Address> known = frame_->of(address);
        if (!known || *known - top_ + largest_frame >= 2 * largest_frame) return std::nullopt;
        return static_cast<std::int32_t>(*known - top_);
    }

    Value address_of(const ZydisDecodedOperand& operand) const {
        if (operand.mem.index != ZYDIS_REGISTER_NONE) return {};
        return plus(registers_[number_of(operand.mem.base)], operand.mem.disp.value);
    }

    Value masked(Value address, std::uint64_t mask) const {
        const std::optional<Address> known = offset_of(address) ? frame_->of(address) : std::nullopt;
        return known ? plus(address, static_cast<std::int64_t>((*known & mask) - *known)) : Value{};
    }

    Value load(Value address) const {
        const std::optional<std::int32_t> offset = offset_of(address);
        if (!offset) return {};
        if (const auto store = std::ranges::find(stores_, *offset, &Store::offset); store != stores_.end())
            return store->value;
        return *offset < 0 ? Value{} : Value{.base = stack_pointer, .stored = true, .offset = *offset};
    }

    void store(Value address, Value value) {
        const std::optional<std::int32_t> offset = offset_of(address);
        if (!offset) return;
        std::erase_if(stores_, [&](const Store& earlier) { return earlier.offset == *offset; });
        if (stores_.size() < most_stores) stores_.push_back({*offset, value});
    }

    void set(std::uint8_t number, Value value) {
        if (number == stack_pointer) steady_for = 0;
        if (number != none) registers_[number] = value;
    }

    void assign(const ZydisDecodedOperand& operand, Value value) {
        if (operand.size != 64) value = {};
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) set(number_of(operand.reg.value), value);
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) store(address_of(operand), value);
    }

    void push(Value value) {
        set(stack_pointer, plus(registers_[stack_pointer], -word));
        store(registers_[stack_pointer], value);
    }

    Value pop() {
        const Value value = load(registers_[stack_pointer]);
        set(stack_pointer, plus(registers_[stack_pointer], word));
        return value;
    }

    const FrameValues* frame_;
    Address top_;
    std::array<Value, none + 1> registers_{};
    std::vector<Store> stores_;
};

/// Tries the paths depth first, and at each branch first the one that goes straight on.
class Search {
public:
    Search(const CodeAhead& code, const FrameValues& frame) : code_(code), frame_(frame) {
        ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    }

    std::optional<WayOut> run() {
        pending_.emplace_back(frame_, code_.pc);
        while (!pending_.empty()) {
            Path path = std::move(pending_.back());
            pending_.pop_back();
            if (!is_first_visit(path.pc)) continue;
            if (const auto way = follow(path); way && is_known(*way)) return way;
        }
        return indirect_jump_ ? indirect_jump_ : direct_jump_;
    }

private:
    bool is_known(const WayOut& way) const { return frame_.of(way.rule.cfa) && frame_.of(way.rule.registers[0]); }
    bool is_inside(Address address) const { return address >= code_.begin && address < code_.end; }

    std::optional<Instruction> decode(Address address) {
        if (!is_inside(address)) return std::nullopt;
        if (address < window_start_ || address - window_start_ + ZYDIS_MAX_INSTRUCTION_LENGTH > window_size_) {
            window_start_ = address;
            window_size_ = code_.memory(address, window_);
        }
        const std::size_t at = address - window_start_;
        Instruction instruction;
        const ZyanStatus status = ZydisDecoderDecodeFull(&decoder_, &window_[at], window_size_ - at, &instruction.head,
                                                         instruction.operands.data());
        return ZYAN_SUCCESS(status) ? std::optional(instruction) : std::nullopt;
    }

    bool is_first_visit(Address target) {
        if (std::ranges::count(targets_, target) > 0) return false;
        targets_.push_back(target);
        return true;
    }

    std::optional<WayOut> whole_frame(const Path& path, Address address) const {
        if (code_.frame_size == 0) return std::nullopt;
        return WayOut{WayOut::Kind::has_whole_frame, address, path.rule(code_.frame_size)};
    }

    std::optional<WayOut> follow(Path& path) {
        for (; instructions_ < code_.most_instructions; ++instructions_) {
            const Address address = path.pc;
            if (code_.frame_size > 0 && 2 * instructions_ >= code_.most_instructions &&
                path.steady_for >= steady_instructions)
                return whole_frame(path, address);
            const std::optional<Instruction> instruction = decode(address);
            if (!instruction) return std::nullopt;
            const ZydisMnemonic mnemonic = instruction->head.mnemonic;
            const ZydisDecodedOperand& operand = instruction->operands[0];
            path.pc += instruction->head.length;

            if (mnemonic == ZYDIS_MNEMONIC_RET) return WayOut{WayOut::Kind::returns, address, path.rule(word)};
            if (path.has_just_saved_frame_pointer && mnemonic == ZYDIS_MNEMONIC_MOV &&
                Path::is_register(operand, ZYDIS_REGISTER_RBP) &&
                Path::is_register(instruction->operands[1], ZYDIS_REGISTER_RSP))
                return WayOut{WayOut::Kind::sets_frame_pointer, address, path.rule(2 * word)};
            if (mnemonic == ZYDIS_MNEMONIC_CALL && code_.frame_size > 0) return whole_frame(path, address);
            if (mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_UD2)
                return std::nullopt;

            const bool is_conditional = instruction->head.meta.category == ZYDIS_CATEGORY_COND_BR;
            if (mnemonic != ZYDIS_MNEMONIC_JMP && !is_conditional) {
                path.run(*instruction);
            } else if (instruction->head.raw.imm[0].is_relative) {
                const Address target = path.pc + instruction->head.raw.imm[0].value.u;
                if (is_conditional) {
                    note_branch(path, target);
                } else if (!is_inside(target)) {
                    if (!direct_jump_) direct_jump_ = {WayOut::Kind::jumps, address, path.rule(word)};
                    return std::nullopt;
                } else if (is_first_visit(target)) {
                    path.pc = target;
                } else {
                    return whole_frame(path, address);
                }
            } else if (!is_conditional) {
                if (!indirect_jump_)
                    indirect_jump_ = {WayOut::Kind::jumps, address, path.rule(word), path.value_of(operand)};
                return whole_frame(path, address); // a switch
            }
        }
        return std::nullopt;
    }

    void note_branch(const Path& path, Address target) {
        if (!is_inside(target) || pending_.size() == most_branches) return;
        if (std::ranges::count(pending_, target, &Path::pc) > 0) return;
        pending_.push_back(path);
        pending_.back().pc = target;
    }

    const CodeAhead& code_;
    const FrameValues& frame_;
    ZydisDecoder decoder_{};
    std::array<std::uint8_t, 512> window_{};
    Address window_start_ = 0;
    std::size_t window_size_ = 0;
    std::size_t instructions_ = 0;
    std::vector<Path> pending_;
    std::vector<Address> targets_;
    std::optional<WayOut> indirect_jump_;
    std::optional<WayOut> direct_jump_;
};

} // namespace

Value plus(Value value, std::int64_t amount) {
    if (!std::in_range<std::int32_t>(amount)) return {};
    const std::int64_t sum = amount + (value.stored ? value.addend : value.offset);
    if (value.stored ? !std::in_range<std::int16_t>(sum) : !std::in_range<std::int32_t>(sum)) return {};
    if (value.stored)
        value.addend = static_cast<std::int16_t>(sum);
    else
        value.offset = static_cast<std::int32_t>(sum);
    return value;
}

std::optional<WayOut> look_ahead(const CodeAhead& code, const FrameValues& frame) {
    if (frame.registers.size() <= stack_pointer || !frame.registers[stack_pointer]) return std::nullopt;
    return Search(code, frame).run();
}

std::optional<std::size_t> branch_back(std::span<const std::uint8_t> code) {
    std::size_t end = 0;
    while (const auto instruction = x86::decode_first(code.subspan(end))) {
        end += instruction->length;
        const arch::Flow flow = x86::flow_of(*instruction);
        const std::int64_t target = static_cast<std::int64_t>(end) + instruction->raw.imm[0].value.s;
        if ((flow == arch::Flow::branch || flow == arch::Flow::jump) && target <= 0) return -target;
        if (flow != arch::Flow::next && flow != arch::Flow::branch) break;
    }
    return std::nullopt;
}

bool ends_with_call(std::span<const std::uint8_t> code) {
    return std::ranges::any_of(std::array<std::size_t, 6>{5, 2, 3, 4, 6, 7}, [&](std::size_t length) {
        const auto instruction = length <= code.size() ? x86::decode_first(code.last(length)) : std::nullopt;
        return instruction && instruction->mnemonic == ZYDIS_MNEMONIC_CALL && instruction->length == length;
    });
}

} // namespace pleat
