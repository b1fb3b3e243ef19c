#pragma once

#include "platforms/arch/registers.hpp"
#include "platforms/elf/memory_reader.hpp"

// What `pleat trace` and `pleat watch` need in order to stop a thread at single instructions.
namespace pleat::arch {

/// An instruction as a thread runs it. Unlike Instruction, it keeps its bytes and has its address in the process.
struct Operation {
    enum class Kind : std::uint8_t {
        plain,
        transfer, ///< a jump, conditional or not
        call,
        ret,
        system_call,
        saves_flags,    ///< to memory, where the program can see the step flag
        restores_flags, ///< from memory
        repeated,       ///< it runs many rounds, and a step or a watchpoint stops it between two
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

/// How many rounds a repeated instruction has yet to run.
std::uint64_t rounds_left(const Registers& registers);

/// The registers after a common instruction that touches no memory and cannot fault; nothing for any other.
/// Emulating one takes a hundredth of the time of a trap.
std::optional<Registers> emulate(const Operation& operation, const Registers& before);

/// The instruction whose store into the range has just stopped a thread at a watchpoint. `function` is the start of
/// the function that holds the byte before the pc, if that is known.
Operation last_writer(const MemoryReader& read, std::optional<Address> function, const Registers& registers,
                      Address begin, std::size_t size);

/// The step flag makes the processor trap after each instruction. The kernel can take ours for the program's own, and
/// then leaves it set. This clears it in a stopped thread.
void clear_step_flag(int tid, const Registers& registers);
/// Where an instruction that saves the flags has just put them.
Address flags_saved_by_instruction(const Registers& after);
/// Where the kernel has put them, for a thread at the start of a signal handler.
Address flags_saved_for_handler(const Registers& registers);
/// What to write at either place to clear the step flag, given the word that is there.
Code without_step_flag(std::uint64_t saved_flags);

/// Has a thread that stands at a breakpoint stop there once more.
void rearm_breakpoint(int tid, const Registers& registers);

struct Breakpoint {
    Address address = 0;
    /// The aligned 1, 2, 4 or 8 bytes after whose writing the thread stops. 0: it stops before running the code there.
    std::uint8_t size = 0;

    bool operator==(const Breakpoint&) const = default;
};

/// The fewest breakpoints that watch exactly these bytes.
std::vector<Breakpoint> breakpoints_covering(Address address, std::size_t size);

/// One thread's hardware breakpoints. It must be stopped.
class DebugRegisters {
public:
    /// How many a thread can have.
    static const std::size_t count;

    /// Fails if the kernel will not have them.
    void set(int tid, const std::vector<Breakpoint>& breakpoints);
    /// Clears all of them, also those that another tracer has set.
    static void clear(int tid);
    /// The one that caused the thread's latest debugging trap, if any. `some` says that one of them did.
    std::optional<Breakpoint> fired(int tid, const Registers& registers, bool some) const;

private:
    std::vector<Breakpoint> breakpoints_;
};

} // namespace pleat::arch
