#pragma once

#include "platforms/elf/module.hpp"

#include <array>
#include <sys/user.h>

namespace pleat::x86 {

using Registers = user_regs_struct;

/// An instruction as a thread runs it. Unlike Instruction, it keeps its bytes and has its address in the process.
struct Operation {
    enum class Kind : std::uint8_t {
        plain,
        transfer, ///< a jump, conditional or not
        call,
        ret,
        system_call,
        push_flags,
        pop_flags,
        repeated, ///< a string instruction with a `rep` prefix
    };

    Address address = 0;
    std::array<std::uint8_t, 15> bytes{};
    std::uint8_t size = 0; ///< 0 if there is no instruction
    Kind kind = Kind::plain;
    std::uint16_t mnemonic = 0;

    /// Sets the size, kind and mnemonic from the bytes, of which so many are valid.
    void decode(std::size_t valid_bytes);

    Address end() const { return address + size; }
    /// `MOV`.
    std::string label() const;
    std::string text() const;
    /// Whether, run with these registers, it stores into the range.
    bool writes(const Registers& registers, Address begin, std::size_t length) const;
};

/// The general registers with their names, in the order in which people read them.
std::vector<std::pair<const char*, std::uint64_t>> named_registers(const Registers& registers);

} // namespace pleat::x86
