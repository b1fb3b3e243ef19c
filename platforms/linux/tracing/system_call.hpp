#pragma once

#include "platforms/arch/system_calls.hpp"
#include "platforms/linux/tracing/process.hpp"

#include <array>

namespace pleat {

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

/// Whether the thread is about to make its system call again.
bool restarts_call(const Registers& registers);
/// The registers with which the thread would go on if it took no signal.
Registers as_resumed(Registers registers);
/// Makes a call that failed with EINTR start again, unless a handler runs first. Returns whether it had.
bool restart_after_eintr(Registers& registers);

} // namespace pleat
