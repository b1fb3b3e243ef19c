#pragma once

#include "platforms/linux/tracing/process.hpp"

// The kernel's tracing calls. A tracee can die during any of them; its end is then reported as a Stop.
namespace pleat {

/// What a wait reported.
struct Stop {
    enum class Kind : std::uint8_t {
        ended,       ///< `number` is its status, as from waitpid
        signal,      ///< about to take signal `number`
        system_call, ///< entering or leaving one
        trap,        ///< PTRACE_EVENT_STOP of a new, interrupted or continued thread. Only here may we change all its
                     ///< registers.
        group_stop,  ///< the same, while the process is stopped by a signal
        clone,       ///< it has made a thread or process
        exec,
        exiting,
    };

    int tid = 0;
    Kind kind = Kind::ended;
    int number = 0;
};

/// From what waitid has filled in.
Stop decode_stop(const siginfo_t& info);

constexpr int any_tracee = -1;

/// Blocks SIGCHLD, and returns a descriptor that is readable when there may be a new Stop.
Descriptor watch_for_stops();
/// Reads that descriptor, and returns the thread that has caused the SIGCHLD, or 0. Others may have stopped too.
int read_sigchld(const Descriptor& sigchld);
/// Leaves the report in place: were it collected, our death would lose the signal that the thread is to take.
std::optional<Stop> peek_stop(int tid);
/// Collects the report of a thread that has ended or is to stay stopped.
void collect_stop(int tid);
/// Sleeps until there may be a new Stop. Returns false past the deadline.
bool await_sigchld(Nanos deadline);

bool seize(int tid);
void request_trap(int tid);
void continue_thread(int tid, int signal, bool stop_at_system_calls);
void step_thread(int tid, int signal);
void stay_in_group_stop(int tid);
void detach_thread(int tid);
/// The new thread or process after Stop::Kind::clone; the status, as from waitpid, after exiting.
int event_message(int tid);
using arch::get_registers;
using arch::set_registers;
/// Fails if the thread has ended.
Registers registers_of(int tid);

std::uint64_t blocked_signals(int tid);
void set_blocked_signals(int tid, std::uint64_t set);
/// The address of the thread's `struct rseq`, or 0.
Address rseq_area(int tid);
std::optional<siginfo_t> signal_details(int tid);

/// The signal of the CPU timers by which threads are sampled, and the upper half of the value that it carries.
/// C libraries keep this signal for themselves. So a program neither blocks it nor waits for it, and the handler that
/// glibc or musl may have for it does nothing for one that comes from a timer.
constexpr int timer_signal_number = 33;
constexpr std::uint64_t timer_signal_mark = 0x7461'656c'0000'0000;
/// The signal that the thread is about to take, if it is one of those.
std::optional<siginfo_t> timer_signal(const Stop& stop);

} // namespace pleat
