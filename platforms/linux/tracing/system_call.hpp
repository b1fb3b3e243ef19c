#pragma once

#include "platforms/linux/tracing/process.hpp"

#include <array>

namespace pleat {

struct SystemCall {
    using Arguments = std::array<std::uint64_t, 6>;

    long number = -1; ///< -1: none
    Arguments arguments{};

    /// The one that a stopped thread is entering or leaving.
    static SystemCall of(const Registers& registers);
    void put_arguments(Registers& registers) const;
};

/// A line of /proc/PID/task/TID/syscall for a thread that is not running. In a page fault it has no call.
struct BlockedThread {
    SystemCall call;
    Address sp = 0;
    Address pc = 0;

    static std::optional<BlockedThread> parse(std::string_view line);
};

/// The results by which the kernel notes that a call is to be made again. Only a tracer sees them.
enum Restart : long {
    restart_if_asked = -512, ///< after a handler only with SA_RESTART
    restart_always = -513,
    restart_unless_handled = -514,
    restart_from_saved_state = -516, ///< through restart_syscall
};

constexpr Address system_call_size = 2;
/// What a function may use below the stack pointer.
constexpr Address red_zone = 128;

inline long result_of(const Registers& registers) { return static_cast<long>(registers.rax); }
/// Whether the thread is about to make its system call again.
bool restarts_call(const Registers& registers);
/// The registers with which the thread would go on if it took no signal.
Registers as_resumed(Registers registers);
/// Makes a call that failed with EINTR start again, unless a handler runs first. Returns whether it had.
bool restart_after_eintr(Registers& registers);

} // namespace pleat
