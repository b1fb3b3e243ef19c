#pragma once

#include "platforms/linux/tracing/tracer.hpp"

// Tracing interrupts system calls: by stopping a thread, and by waking it for signals that it ignores. The kernel
// restarts most of them as they were. For the rest, these functions send the thread through a CallChain that moves the
// rest of the data or waits for the rest of the time, so that the call ends as it would have.
namespace pleat {

/// Whether a stopped thread may be on its way out of such a call. It asks only the registers.
bool may_need_repair(const Process& process, const Registers& registers);

/// For a thread in a trap. Its call has waited since `began` at the latest.
void repair_call(Tracer& tracer, Thread& thread, Nanos began);

/// For a thread that job control has stopped, which is to interrupt the call as it would have.
void leave_interrupted(const Thread& thread, Registers& registers);

/// For a thread that is about to run a signal handler, which is to interrupt the call as it would have.
void undo_repair(const Thread& thread, Registers& registers);

} // namespace pleat
