#pragma once

#include "common/event_loop.hpp"
#include "common/model/source.hpp"
#include "common/model/trace.hpp"

// A 68020 has no ptrace and no /proc. It has a trace exception, and a slow serial line that can lose bytes.
//
// An agent (../agent) counts instructions in its trace handler. This folder is the Machine that talks to it: link
// frames and repeats messages, agent and session ask for the counts, and profile turns them into amounts. For a
// bare-metal agent, guest loads the program and serves its system calls.
//
// Each request is carried out once, however often it is sent (../protocol.hpp). Numbers on the line have a fixed
// encoding, since the two ends differ in byte order.
namespace pleat::m68020 {

/// The 68020 behind the settings' agent, or in an emulator if they name none. Its attach(), whatever the target,
/// starts the command or attaches to the task that the settings name, and is also what fails if anything is wrong.
std::unique_ptr<Machine> make_machine(EventLoop& loop, Sink& sink, TraceSettings settings);

/// A table of the tasks that an AmigaOS agent sees.
std::string list_tasks(const TraceSettings& settings);

} // namespace pleat::m68020
