#pragma once

#include "platforms/m68020/agent/amiga/system.hpp"

// What the serving task does for the host.
namespace pleat::m68020::amiga::session {

/// Wakes the serving task, and the agent's process.
constexpr u32 wake = control_f;

/// The agent's own process.
extern Process* process;

/// Notices that the task has ended or the host has gone. Call it often.
void watch();
/// Lets go of the task, and tells the host so when it next asks.
void quit();
/// Lets go of the task and of all that was allocated for it.
void end();

} // namespace pleat::m68020::amiga::session
