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
    /// The thread may have been waiting since before the measuring began.
    void note_attach() { is_as_found_ = true; }
    /// The thread has been sampled on a processor.
    void note_work() { is_as_found_ = false; }

    /// Takes each new wait, with its futex word. Tells whether it is a wait on a condition variable that was under way
    /// at the attach, which may have lasted for days.
    bool waits_since_attach(const Stack& stack, Address word);
    /// Whether the stack is the place where this thread waits for work.
    bool is_parked_in(const Stack& stack) const { return stack.on_condition && stack.frames == place_; }
    bool is_undecided() const { return wait_ && !is_parked_in(*wait_); }

    /// Looks for pools among the threads of one process, other than its first.
    static void find_pools(std::span<Parking* const> threads);

private:
    const Stack* wait_ = nullptr; ///< on a condition variable; it must stay in place until the next note
    ProcedureId entry_ = any_procedure;
    std::vector<ProcedureId> place_;
    bool is_as_found_ = false;
    Address first_word_ = 0;
};

} // namespace pleat
