#pragma once

#include "common/source.hpp"

namespace pleat {

/// The kernel's account of a process's I/O leaves out `send`, `recv` and their kin. Probes count those when the
/// user asks for I/O by name.
struct SocketCalls {
    /// The recipe of the I/O metrics for the calls that the kernel does count.
    static constexpr std::size_t accounted_recipe = 0;

    static bool concerns(const Request& request) {
        return (request.metric == metric::io_ops || request.metric == metric::io_bytes) && request.function.empty() &&
               request.focus.procedure.empty();
    }
};

} // namespace pleat
