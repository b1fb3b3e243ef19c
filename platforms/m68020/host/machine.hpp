#pragma once

#include "common/event_loop.hpp"
#include "common/source.hpp"
#include "common/trace.hpp"

namespace pleat::m68020 {

/// The 68020 behind the settings' agent, or in an emulator if they name none. Its attach(), whatever the target,
/// starts the command or attaches to the task that the settings name, and is also what fails if anything is wrong.
std::unique_ptr<Machine> make_machine(EventLoop& loop, Sink& sink, TraceSettings settings);

/// A table of the tasks that an AmigaOS agent sees.
std::string list_tasks(const TraceSettings& settings);

} // namespace pleat::m68020
