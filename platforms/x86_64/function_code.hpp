#pragma once

#include "platforms/elf/module.hpp"
#include "platforms/x86_64/instruction.hpp"

// Telling a function's instructions from the data that compilers and assembly programmers put among them.
namespace pleat::x86 {

inline bool contains(const Function& function, LinkAddress address) {
    return address - function.address < function.size;
}

/// One function's instructions and the ways into and out of it.
struct FunctionCode : FunctionFlow {
    /// Where its entry's probe goes: the first byte, or past data that callers may read there.
    Offset entry = 0;
    /// The jumps to its first byte that are loops, not calls.
    std::vector<Offset> loops;
    std::vector<Offset> returns;
    /// The functions that it hands its frame to, its own cold parts among them.
    std::vector<const Function*> successors;
    /// The instructions that only its own direct jumps enter.
    std::vector<Offset> local_labels;

    /// The instruction that holds this byte.
    const Instruction* holding(Offset address) const;
    const Instruction* at(Offset address) const;
    /// Those that hold any of the bytes.
    std::span<Instruction> overlapping(Offset begin, Offset end);

    /// Marks an address as entered. If it is within an instruction, that one cannot be moved. Returns whether it
    /// is the start of an instruction that was not entered before.
    bool enter(Offset address);
    /// Marks what control can reach from the roots, if it is not marked yet.
    void mark_reachable(std::vector<Offset> roots, bool may_be_data);
    /// Keeps probes off the bytes that the code reads, and off what only looks like padding.
    void protect_data();
};

/// The function's `size` bytes, and the padding that follows them within `room`.
std::vector<Instruction> decode_function(std::span<const std::uint8_t> bytes, Offset begin, std::size_t size,
                                         std::size_t room);

std::vector<Instruction> instructions_of(const Module& module, const Function& function);

/// As CodeMap::stub_slot.
std::optional<Offset> slot_of_stub(const Module& module, Offset address);

/// The jump with which a function begins, if it leads forwards within the function. clang's -fsanitize=function and
/// GHC put data behind one.
const Instruction* opening_jump(std::span<const Instruction> instructions, Offset end);

} // namespace pleat::x86
