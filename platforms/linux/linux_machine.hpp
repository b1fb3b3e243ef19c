#pragma once

#include "common/event_loop.hpp"
#include "common/model/source.hpp"
#include "common/model/trace.hpp"
#include "common/model/watch.hpp"

#include <variant>

// The daemon's core knows no platform. It asks a Machine to attach to processes, and Sources to report amounts to a
// Sink.
//
// This folder is the Machine for Linux. One Tracer (tracing/) follows processes and threads, and tells the sources of
// them: the kernel's counters (accounts/), stack samples (sampling/), probes (probes/), and `pleat trace` and `pleat
// watch` (stepping/, watching/). proc/, symbols/ and unwinding/ serve them all. The processor is known only through
// platforms/arch.
//
// One thread answers all traced programs, so long work must yield. The daemon may be killed between any two steps, so
// no step may leave a program that needs it.
namespace pleat {

/// What `pleat trace` or `pleat watch` asks, if the daemon works for one of them.
using Inspection = std::variant<std::monostate, TraceSettings, WatchSettings>;

/// This host's processes, with every source that measures them.
std::unique_ptr<Machine> make_linux_machine(EventLoop& loop, Sink& sink, const Inspection& inspection);

} // namespace pleat
