#pragma once

#include "platforms/linux/tracing/process.hpp"

#include <array>

namespace pleat {

/// An instruction where a process has it.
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

    static Operation at(const Process& process, Address address);
    /// The one that wrote just before a data breakpoint stopped the thread.
    static Operation last_writer(const Process& process, const Registers& registers, Address begin, std::size_t size);

    Address end() const { return address + size; }
    /// `MOV`.
    std::string label() const;
    std::string text() const;
    /// Whether, run with these registers, it stores into the range.
    bool writes(const Registers& registers, Address begin, std::size_t length) const;
};

/// The general registers with their names, in the order in which people read them.
std::vector<std::pair<const char*, std::uint64_t>> named_registers(const Registers& registers);

/// `solve+0x1c`, `libc.so.6/memset+0x80`, or the bare address.
std::string place_name(const Process& process, Address address);

} // namespace pleat
