#pragma once

#include "platforms/arch/layout.hpp"

#include <functional>

namespace pleat::arch {

/// How far a jump, or an operand relative to the pc, can reach in either direction.
extern const Address jump_reach;
extern const std::size_t far_jump_size;

Code jump(Address from, Address to);
Code hop(Address from, Address to);
/// A jump that reaches any address, and changes no register.
Code far_jump(Address to);
/// Where the code at `from` leads, if it begins with what jump() gives.
std::optional<Address> jump_target(Address from, std::string_view code);

/// Addresses in a row.
struct JumpWindow {
    Address first = 0;
    Address count = 0;
};

/// A way to make a jump of only a region's own bytes: write `prefix`, and a jump() to an address in the window. The
/// bytes of that jump which lie past the region are then the ones that are there already.
struct PunChoice {
    Code prefix;
    JumpWindow window;
};

/// For a region of `size` bytes at `site`, the best first. `read_word` gives the process's code.
std::vector<PunChoice> pun_choices(Address site, std::size_t size, const std::function<Address(Address)>& read_word);
/// A one-byte pun has no choice if a jump follows it. If that jump, at `site`, leads into this window, the pun leads
/// where even a program at a fixed address has free memory.
JumpWindow detour_window(Address site);

/// Whether the process has, or may turn on, a shadow stack that a moved call would break. It takes the texts of
/// /proc/PID/status and of GLIBC_TUNABLES.
bool may_have_shadow_stack(std::string_view status, std::string_view tunables);

/// Code that is run with a value that only the moved instruction knows as the current value.
struct ValueHook {
    Code before; ///< saves the register of the current value
    Code after;

    bool operator==(const ValueHook&) const = default;
};

/// Code that is run just before or after some system call instructions, which stay where they are.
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
struct Trampoline {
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

    static Trampoline of(const CodeMap& map, Bias bias, const Layout& layout, const Hooks& hooks);

    /// The code as it must be at this address, which is within jump_reach of all of the module.
    Code placed_at(Address address) const;

    Bias bias{};
    Code code;                            ///< as if it lay at the module's address 0
    std::vector<std::size_t> relocations; ///< where that has distances to the module
    std::vector<std::uint32_t> starts;    ///< where each region begins
    /// The first step for an instruction is where a thread that stands before it belongs.
    std::vector<Step> steps;
    std::vector<HookRange> hook_ranges;
};

/// How far the code has moved the stack pointer down, given that it is all that a step has run.
Address stack_depth(std::span<const std::uint8_t> code);

} // namespace pleat::arch
