#pragma once

#include "common/model/source.hpp"

namespace pleat {

struct Function;
namespace arch {
class CodeMap;
}

/// The kernel's account of a process's I/O leaves out `send`, `recv` and their kin. Probes count those when the
/// user asks for I/O by name.
struct SocketCalls {
    /// The first recipes of the I/O metrics are for the calls that the kernel does count.
    static constexpr std::size_t accounted_recipes = 2;

    static bool is_io(MetricId id) { return id == metric::io_ops || id == metric::io_bytes; }

    static bool concerns(const Request& request) {
        return is_io(request.metric) && request.function.empty() && request.focus.procedure.empty();
    }

    /// Whether a function that an I/O recipe names makes the system call itself. A wrapper would count it twice, and a
    /// program's own `send` or `splice` may be anything.
    static bool makes_the_call(arch::CodeMap& map, const Function& function);
};

} // namespace pleat
