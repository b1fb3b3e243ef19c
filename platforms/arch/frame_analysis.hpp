#pragma once

#include "platforms/elf/module.hpp"

#include <functional>
#include <unordered_map>

// Hand-written assembly often has no unwind tables, and musl has none at all. But such code must still find its own
// return address, so its instructions say where that is.
//
// They are followed with symbolic values in the registers: forwards to a return, which needs no symbol, or from the
// function's start, which also serves a function that never returns. One path is enough, since the stack is the same
// on all.
//
// The bytes may be anything, so each search has a budget. A result can be wrong where a call does not return: check
// the return address that it gives.
namespace pleat::arch {

/// The code from an address onwards; empty where there is none. It is valid until the next call.
using CodeReader = std::function<std::span<const std::uint8_t>(LinkAddress)>;

/// Where the call that returns to `address` leads: 0 if through a pointer, nothing if no call ends there.
std::optional<LinkAddress> call_before(const CodeReader& code, LinkAddress address);

/// The rule for the kernel's signal frame, if `code` starts with the system call that ends a handler.
std::optional<FrameRule> signal_return_rule(std::span<const std::uint8_t> code);

struct DerivedRule {
    FrameRule rule;
    /// No call that might not return lies on the way.
    bool certain = false;
};

/// What earlier searches of the same code have found, by address. It makes later ones short.
using KnownRules = std::unordered_map<std::uint64_t, FrameRule>;

/// From the way to a return. `pc` is the next instruction to run, and a return address if `after_call`. At most
/// `budget` instructions are decoded.
std::optional<DerivedRule> rule_from_return(const CodeReader& code, LinkAddress pc, bool after_call, int budget,
                                            KnownRules& known);

/// From the way that leads from the function's start to the instruction that holds `position`. The rule is
/// `outermost` if the function has cleared the frame pointer for good, as the ABI asks of a thread's first.
std::optional<FrameRule> rule_from_start(const CodeReader& code, const Function& function, LinkAddress position,
                                         int budget);

/// The addresses up to `reach` bytes before `position` that nearby code seems to call or to load, the nearest first.
std::vector<LinkAddress> likely_starts(const Segment& code, LinkAddress position, std::uint64_t reach);

} // namespace pleat::arch
