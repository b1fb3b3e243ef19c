#pragma once

#include "platforms/linux/tracing/system_call.hpp"

// Tracing cuts system calls short: by stopping a thread, and by waking it for signals that it ignores.
// The kernel takes most of them up again by itself. This does it for the rest.
namespace pleat {

/// Makes a futex wait start afresh where that hardly changes its end, as for the probes' own. The kernel would go on
/// with restart_syscall, which a seccomp filter may forbid. Returns whether the registers changed.
bool restart_plainly(const Process& process, Registers& registers);

/// One thread's calls that failed with EINTR.
class InterruptedWait {
public:
    /// As restart_after_eintr, but the call times out if that is due.
    bool repair(const Process& process, Registers& registers);
    /// While this holds, left_call() must hear of each system-call stop.
    bool timed() const { return deadline_ != 0; }
    void left_call(const Registers& registers);

private:
    /// A restart begins the timeout anew, so frequent ones would put it off for ever.
    Nanos deadline_ = 0;
    long call_ = -1;
};

/// Whether the call may have moved only a part of its data. Cheap, unlike finish_transfer.
bool may_be_short_transfer(const Registers& registers);
/// Sends the thread through code, at `spare`, that moves the rest and returns the sum, with or without us.
/// Returns whether the registers changed.
bool finish_transfer(const Thread& thread, Registers& registers, Address spare);

} // namespace pleat
