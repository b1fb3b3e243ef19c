#pragma once

#include "common/event_loop.hpp"
#include "common/source.hpp"
#include "common/trace.hpp"
#include "common/watch.hpp"

#include <variant>

namespace pleat {

/// What `pleat trace` or `pleat watch` asks, if the daemon works for one of them.
using Inspection = std::variant<std::monostate, TraceSettings, WatchSettings>;

/// This host's processes, with every source that measures them.
std::unique_ptr<Machine> make_linux_machine(EventLoop& loop, Sink& sink, const Inspection& inspection);

} // namespace pleat
