#pragma once

#include "platforms/x86_64/code.hpp"
#include "platforms/x86_64/layout.hpp"

namespace pleat::x86 {

constexpr std::size_t far_jump_size = 14;

inline Code jump(Address from, Address to) {
    return '\xe9' + little_endian(static_cast<Offset>(to - from - jump_size));
}

inline Code hop(Address from, Address to) { return {'\xeb', static_cast<char>(to - from - hop_size)}; }

/// Code that is run with a value, known only to the instruction at hand, in rax.
struct ValueHook {
    Code before; ///< saves rax
    Code after;

    bool operator==(const ValueHook&) const = default;
};

/// Code that is run just before or after some `syscall` instructions, which stay where they are.
struct SystemCallHook {
    std::vector<Offset> sites;
    Code code;

    bool operator==(const SystemCallHook&) const = default;
};

/// What is to run in a function. Each piece works at any address and leaves the registers as they were.
struct Hooks {
    Code entry;
    Code exit;
    ValueHook open_exit; ///< given the jump's target; if there is none, `exit` runs there
    ValueHook stack_cut; ///< given the new stack pointer
    SystemCallHook system_calls;
    SystemCallHook after_system_calls;

    bool empty() const {
        return entry.empty() && exit.empty() && stack_cut.before.empty() && system_calls.sites.empty() &&
               after_system_calls.sites.empty();
    }
    bool operator==(const Hooks&) const = default;
};

/// A function's hooks woven together with the instructions that were moved to make way for them.
class Trampoline {
public:
    /// From `at` on, the code stands for the program about to run its instruction at `original`.
    struct Step {
        std::uint32_t at;
        Offset original;
    };

    /// A stretch of the code that the program does not need. Its first instruction is at least as long as a jump.
    struct HookRange {
        std::uint32_t at;
        std::uint32_t size;
    };

    Trampoline(const CodeMap& map, Address bias, const Layout& layout, const Hooks& hooks);

    std::size_t size() const { return code_.size(); }
    /// The code as it must be at this address, which is within 2 GiB of all of the module.
    Code placed_at(Address address) const;
    /// Where each region begins.
    const std::vector<std::uint32_t>& starts() const { return starts_; }
    /// The first step for an instruction is where a thread that stands before it belongs.
    const std::vector<Step>& steps() const { return steps_; }
    const std::vector<HookRange>& hook_ranges() const { return hook_ranges_; }

private:
    void add_region(const Region& region);
    void add_instruction(const Instruction& instruction);
    void add_hook(const Code& hook);
    void add_copy(const Instruction& instruction, Code bytes);
    void add_call(const Instruction& call);
    void add_branch(const Instruction& branch);
    void add_taken(const Instruction& jump);
    void add_target(const Instruction& transfer);
    void add_open_exit(const Instruction& jump);
    void add_jump(Offset target);
    void add_reference(Offset target, std::size_t bytes_after = 0);
    void mark(Offset original) { steps_.push_back({static_cast<std::uint32_t>(code_.size()), original}); }
    Code bytes(const Instruction& instruction) const;
    Code load_target(const Instruction& jump) const;

    const CodeMap& map_;
    Address bias_;
    const Layout& layout_;
    const Hooks& hooks_;
    Code code_;
    std::size_t after_entry_ = 0;
    std::vector<std::size_t> references_; ///< distances that are written as if the code were at the module's address 0
    std::vector<std::uint32_t> starts_;
    std::vector<Step> steps_;
    std::vector<HookRange> hook_ranges_;
};

/// How far the code has moved the stack pointer down, given that it is all that a step has run.
Address stack_depth(std::span<const std::uint8_t> code);

} // namespace pleat::x86
