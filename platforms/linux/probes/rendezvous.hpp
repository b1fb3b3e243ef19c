#pragma once

#include "platforms/linux/probes/probed_threads.hpp"

namespace pleat {

/// The daemon's side of the protocol by which a thread in a probe waits for it, as before an exec. There is one for
/// each address space.
///
/// A thread writes what it wants into its slot. If it may make system calls, it wakes the daemon and sleeps. If a
/// seccomp filter might kill it for that, it spins, and the daemon has to look for it now and then.
class Rendezvous {
public:
    enum class Mode : std::uint8_t { never = WAITS_NEVER, spinning = WAITS_SPINNING, in_futex = WAITS_IN_FUTEX };
    /// By thread, its SLOT_WANTED.
    using Waiters = std::map<int, Address>;

    explicit Rendezvous(ProbedThreads& probed_threads) : threads_(probed_threads) {}

    /// The best mode for these stopped threads.
    static Mode best_mode(const AllStop& all_stop, const DataMemory& data_memory);

    Mode mode() const { return mode_; }
    /// Returns false if the process's memory cannot be written.
    bool set_mode(Mode mode);

    /// Whether any thread waits. It reads one word, however many threads there are.
    bool has_waiters() const;
    Waiters take_waiters();
    void answer(const Waiters& waiters);
    /// Whether no other thread is within a wait, where it might be about to make a system call.
    bool is_only_waiter(int tid);

    static ProbedThread::Wait state_in(const SlotCopy& slot);

private:
    struct Question {
        Address wanted;
        Address answer;
    };

    static bool is_open(Question question) { return question.wanted != 0 && question.wanted != question.answer; }

    ProbedThreads& threads_;
    Mode mode_ = Mode::never;
};

} // namespace pleat
