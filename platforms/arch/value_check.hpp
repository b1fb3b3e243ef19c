#pragma once

#include "common/text/expression.hpp"
#include "platforms/arch/registers.hpp"
#include "platforms/elf/memory_reader.hpp"

#include <bit>

namespace pleat::arch {

/// Code that compares a variable with a copy. If they differ, it brings the copy up to date and writes to the trigger.
struct ValueCheck {
    Address variable = 0;
    std::size_t size = 0;
    bool is_signed = false;
    Address copy = 0;
    Address trigger = 0;
    /// For a number: of the old value and the new. Nothing is written to the trigger unless it holds.
    std::optional<Expression> condition;

    /// Whether the variable fits a register.
    bool is_number() const { return size <= sizeof(Address) && std::has_single_bit(size); }

    /// It works at any address, and changes no register or flag.
    Code code() const;
    /// What the copy must hold at first, given the variable's bytes.
    Code first_copy(std::span<const std::uint8_t> value) const;
};

struct ValueChange {
    std::uint64_t old_value = 0;
    std::uint64_t new_value = 0;
};

/// For a thread that has just written to the trigger of a number.
ValueChange change_at_trigger(const Registers& registers);
/// For a thread at any trigger: its registers as they were before the check, but for the pc and the stack pointer.
Registers registers_before_check(Registers registers, const MemoryReader& read);

} // namespace pleat::arch
