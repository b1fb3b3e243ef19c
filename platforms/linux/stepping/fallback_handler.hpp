#pragma once

#include "platforms/linux/tracing/remote_syscalls.hpp"

namespace pleat {

/// A SIGTRAP handler in the program. Debug registers and the step flag outlive a tracer, and their next trap would
/// kill it. While we live the handler never sees those traps; if we die it swallows them, after giving the guardian
/// a moment. Any other SIGTRAP goes where the program wanted it.
class FallbackHandler {
public:
    /// Puts the handler in, unless it is there still, and takes SIGTRAP out of the masks of the other handlers.
    void install(RemoteSyscalls& remote, const Process& process);
    /// Undoes that, as far as the program has not changed things since. No thread may stand in the handler.
    void remove(RemoteSyscalls& remote, const Process& process);
    bool contains(Address address) const;

private:
    SignalAction action_of(RemoteSyscalls& remote, const Process& process, int signal) const;
    void set_action(RemoteSyscalls& remote, const Process& process, int signal, const SignalAction& action) const;
    void wrap(RemoteSyscalls& remote, const Process& process, const SignalAction& own);
    /// The copy of the handler that passes on to `own`.
    Address wrapper_for(const Process& process, const SignalAction& own);
    /// What the program believes SIGTRAP's action to be.
    SignalAction unwrapped(const SignalAction& current) const;

    /// Copies of the handler. None is ever changed, since the program may have saved it to call or to put back.
    Address wrappers_ = 0;
    std::vector<SignalAction> wrapped_; ///< for each copy
    SignalAction latest_;               ///< the one wrapped last
    bool seen_by_program_ = false;
    Address scratch_ = 0;
    std::map<int, SignalAction> unmasked_; ///< by signal, as they were
};

/// Has the program map private zeroed memory. Fails with the cause.
Address map_in_program(RemoteSyscalls& remote, std::size_t size, int protection);

} // namespace pleat
