#pragma once

#include "common/event_loop.hpp"
#include "common/source.hpp"

namespace pleat {

/// This host's processes, with every source that measures them.
std::unique_ptr<Machine> make_linux_machine(EventLoop& loop, Sink& sink);

} // namespace pleat
