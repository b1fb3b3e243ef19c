#pragma once

#include "platforms/arch/arch.hpp"

#include <vector>

namespace pleat::arch {

/// What the kernel saves on the stack before it runs a signal handler.
struct SignalFrame {
    Address pc_saved_at = 0;
    Address pc = 0;
    Address sp = 0;
};

/// Whatever looks like one among the words of a stack, which were read from `start`.
std::vector<SignalFrame> find_signal_frames(Address start, std::span<const std::uint64_t> words);
/// The stack pointer with which that frame's handler returns.
Address handler_frame_end(Address pc_saved_at);

/// A SIGTRAP handler that swallows debugging traps, and passes any other signal on. It must be followed by the kernel's
/// form of the action to pass on to, and then the address of a zeroed word. The first swallowed traps wait for up to
/// a quarter of a second, and set that word.
const Code& fallback_handler_code();
/// For an action's `restorer`.
const Code& signal_return_code();

} // namespace pleat::arch
