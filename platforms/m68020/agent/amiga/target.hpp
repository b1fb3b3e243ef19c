#pragma once

#include "platforms/m68020/agent/amiga/system.hpp"

// The task being traced. The agent takes the processor's trace and ILLEGAL vectors, not the task's tc_TrapCode, so the
// task's own traps reach its handlers untouched. Nothing in the task points into the agent, so it may exit at any time.
namespace pleat::m68020::amiga::target {

/// Tests the processor and takes the trace vector.
void install();
/// False while a task may still carry our trace bit, or another program's handler stands in front of ours.
bool uninstall();

/// Learns where this system keeps a task's status register, from `task` if it stands in park().
bool find_saved_context(Task& task);

/// The listed task with the lowest address above this one. Hold an Exclusion while using it.
Task* task_above(u32 address);

/// These two start counting by core::settings, and return the reason if they cannot.
const char* attach(u32 address);
/// The process sets its trace bit itself, as it enters the command.
const char* follow_command(Task& process, u32 entry);
/// Whether the attached task is still there. Another at its address does not count.
bool is_alive();
void detach();

} // namespace pleat::m68020::amiga::target
