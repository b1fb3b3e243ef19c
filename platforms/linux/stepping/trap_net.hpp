#pragma once

#include "platforms/linux/tracing/errand.hpp"

namespace pleat {

/// A SIGTRAP handler in the program. Debug registers and the trap flag outlive a tracer, and their next trap would
/// kill it. While we live the handler never sees those traps; if we die it swallows them. Any other SIGTRAP goes
/// where the program wanted it.
class TrapNet {
public:
    /// Puts the handler in, unless it is there still.
    void spread(Errand& errand, const Process& process);
    /// Takes it out, unless the program has put its own handler over it.
    void take_away(Errand& errand, const Process& process);

private:
    /// As the kernel has it.
    struct Action {
        Address handler = 0;
        std::uint64_t flags = 0;
        Address restorer = 0;
        std::uint64_t mask = 0;
    };

    Action exchange(Errand& errand, const Process& process, const Action* wanted) const;

    Address code_ = 0;
    Address scratch_ = 0;
    Action programs_own_;
};

/// Has the program map private zeroed memory. Fails with the cause.
Address map_in_program(Errand& errand, std::size_t size, int protection);

} // namespace pleat
