#pragma once

#include "platforms/linux/tracing/tracer.hpp"

#include <random>
#include <set>
#include <unordered_map>

namespace pleat {

/// Stops running threads for samples without interrupting their system calls.
///
/// Each thread is made to create a timer on its own CPU clock. The kernel raises such a timer's signal only on the way
/// back to the program, where ptrace catches and withholds it. The program ignores the signal, or has its C library's
/// handler for it, so a timer that outlives us does no harm.
class CpuTimers final : public ProcessObserver {
public:
    /// Of processor time. The kernel looks at the timers at its ticks, which are 1 to 10 ms apart.
    static constexpr Nanos usual_period = 9'973 * microsecond;

    /// Linux looks at CPU timers this often.
    static Nanos kernel_tick();

    explicit CpuTimers(Tracer& tracer);

    /// 0 if the thread has no timer running.
    Nanos period(const Thread& thread) const;
    /// Why it cannot have one, if it cannot.
    const char* refusal(const Thread& thread) const;
    /// Starts the timer, or changes its period, at the thread's next trap.
    void set_period(Thread& thread, Nanos period);

    /// The thread has used more processor time. By raw system calls it may have blocked the signal, where it could find
    /// it, or made it fatal again.
    void note_time(Thread& thread, Nanos used);

    void thread_created(Thread& thread) override;
    void timer_expired(Thread& thread, const Registers& registers, const siginfo_t& signal) override;
    bool needs_tracing(const Process& process) const override;
    void tracing_pauses(Thread& thread) override;
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;
    void detaching(Process& process) override;

private:
    struct ThreadTimer {
        Nanos period = 0;
        std::optional<int> id;    ///< learnt from its first signal, if it was made at birth
        Nanos chain_deadline = 0; ///< until then, it may not have run far enough to make it
        Nanos unchecked_time = 0;
        bool has_expired = false; ///< within that time
        int times_blocked = 0;
        bool awaits_trap = false;
        std::string refusal;
    };

    Nanos first_expiry();
    void set_in_trap(Thread& thread, Nanos period);
    /// Deletes the timer, and takes back its pending signal.
    void withdraw(Thread& thread);
    /// For timers that cannot be deleted.
    void silence(Process& process);
    bool is_making_timer(const Process& process);

    Tracer& tracer_;
    std::unordered_map<int, ThreadTimer> threads_;
    /// By process, how many timers have outlived their threads. Each takes a place in the user's queue of signals.
    std::unordered_map<int, std::size_t> stale_;
    std::set<int> leaving_; ///< processes that are to get no more
    std::minstd_rand random_;
};

} // namespace pleat
