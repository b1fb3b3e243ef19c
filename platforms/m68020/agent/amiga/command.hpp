#pragma once

#include "platforms/m68020/agent/amiga/system.hpp"

// Kickstart 1.3 has no call that starts a command and lets its caller in first. So the agent's own shell process
// loads and calls it, as a debugger would, while a second task serves the line.
namespace pleat::m68020::amiga::command {

enum class Stage : u8 { none, to_load, loaded, to_run, to_unload, running };

/// The serving task sets the stages that begin with `to`, and the process then moves on to the next.
extern volatile Stage stage;
extern Bcpl<Segment> segments;
extern u32 exit_code;

constexpr char still_running[] = "the command that the agent started earlier is still running";

/// Reads a load request. Returns the reason if it cannot be met.
const char* prepare(PacketReader& request);
u32 entry();
/// For the process: does what the stage asks.
void proceed(Process& process);

} // namespace pleat::m68020::amiga::command
