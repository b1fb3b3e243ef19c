#pragma once

#include "platforms/linux/sampling/profile.hpp"

namespace pleat {

/// Tells whether a thread's wait on a condition variable is a wait for work, which holds nothing up.
///
/// No single stack shows that, since locks and barriers are made of condition variables too. But somebody holds a lock,
/// and somebody is late for a barrier: when all the threads of one kind wait, they have nothing to do.
class Parking {
public:
    /// The thread has been in this wait for `length`.
    void note_wait(const Stack& stack, Nanos length);
    /// The thread has run since.
    void note_run() { wait_ = nullptr; }
    /// Threads with the same entry are of one kind.
    void note_entry(const Stack& stack) { entry_ = stack.entry; }

    /// Whether the stack is the place where this thread waits for work.
    bool is_parked_in(const Stack& stack) const { return stack.on_condition && stack.frames == place_; }
    bool is_undecided() const { return wait_ && !is_parked_in(*wait_); }

    /// Looks for pools among the threads of one process, other than its first.
    static void find_pools(std::span<Parking* const> threads);

private:
    const Stack* wait_ = nullptr; ///< on a condition variable; it must stay in place until the next note
    ProcedureId entry_ = any_procedure;
    std::vector<ProcedureId> place_;
};

} // namespace pleat
