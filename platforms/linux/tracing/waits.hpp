#pragma once

#include "platforms/linux/tracing/system_call.hpp"

// What /proc tells of a thread's wait before anybody stops it.
namespace pleat {

struct StopCheck {
    enum class State : std::uint8_t {
        running, ///< perhaps in a system call, which a stop would then have to repair
        stoppable,
        unstoppable, ///< it sleeps in a call that cannot be repaired
    };

    State state = State::running;
    long call = -1;
};

/// How often the thread has been given a processor.
std::int64_t switches_of(const Thread& thread);

/// Also notes when a wait with a timeout began.
StopCheck check_before_stop(Thread& thread);

/// Notes when the call in which a thread is blocked began to wait, which is known to be after `earliest`.
void note_wait(Thread& thread, const SystemCall& call, Nanos earliest);
/// For a thread that has been woken and has stopped: when it began to wait, at the latest.
Nanos wait_began(const Thread& thread);

} // namespace pleat
