#pragma once

#include "platforms/linux/tracing/tracer.hpp"

namespace pleat {

/// The kernel's account of a process's I/O leaves out `send`, `recv` and their kin. Probes count those when the
/// user asks for I/O by name. Otherwise this marks the I/O of a process that may be making them.
class SocketCalls {
public:
    SocketCalls(Tracer& tracer, Sink& sink) : tracer_(tracer), sink_(sink) {}

    /// The recipe of the I/O metrics for the calls that the kernel does count.
    static constexpr std::size_t accounted_recipe = 0;
    static bool concerns(const Request& request);

    void mark(const std::map<RequestId, Request>& probed);

private:
    bool imports_them(const Module& module) const;

    Tracer& tracer_;
    Sink& sink_;
    Nanos next_look_ = 0;
    Nanos interval_ = 50 * millisecond;
};

} // namespace pleat
