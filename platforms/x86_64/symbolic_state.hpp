#pragma once

#include "platforms/arch/frame_analysis.hpp"
#include "platforms/x86_64/code.hpp"
#include "platforms/x86_64/decoding.hpp"

#include <boost/container/static_vector.hpp>

namespace pleat::x86 {

/// The general registers, and the words that have been put on the stack, in terms of the registers as they were where
/// a search began. Registers go by their DWARF numbers.
class SymbolicState {
public:
    using Value = FrameRule::Value;

    /// Where control goes after an instruction.
    struct Step {
        Flow flow = Flow::stop;
        LinkAddress next{};
        LinkAddress target{};       ///< of a direct call or jump
        bool through_table = false; ///< it jumps through a word at a fixed address, as the PLT does
    };

    SymbolicState();

    /// A call is taken to return with the registers as they were.
    Step execute(std::span<const std::uint8_t> code, LinkAddress address);

    const Value& stack_pointer() const { return registers_[dwarf_register::stack_pointer]; }
    /// A bit for each register that has its first value.
    std::uint32_t unchanged() const;
    /// Whether the stack pointer last moved upwards.
    bool has_popped() const { return has_popped_; }

    /// For where the search began, if the function returns here.
    std::optional<FrameRule> rule_at_start() const;
    /// For here, if the search began at the function's entry.
    std::optional<FrameRule> rule_here() const;

private:
    /// The base of a stack pointer that has been loaded or aligned, and of the values that come from it.
    static constexpr std::uint8_t new_stack = dwarf_register::cfa;

    struct Slot {
        Value address;
        Value content;
    };

    void apply(const ZydisDecodedInstruction& instruction, std::span<const ZydisDecodedOperand> operands);
    Value address_of(const ZydisDecodedOperand& operand) const;
    Value read(const ZydisDecodedOperand& operand) const;
    void write(const ZydisDecodedOperand& operand, Value value);
    Value load(Value address) const;
    void store(Value address, Value content);
    void set(std::uint8_t number, Value value);
    void push(Value value);
    Value pop();
    /// How a value that was put on the stack can be read from here.
    Value saved(const Value& content) const;

    std::array<Value, dwarf_register::program_counter> registers_;
    boost::container::static_vector<Slot, 24> slots_;
    Value new_stack_is_;
    bool has_popped_ = false;
    bool cleared_frame_pointer_ = false;
};

} // namespace pleat::x86
