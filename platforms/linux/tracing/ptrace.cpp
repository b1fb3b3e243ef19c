#include "platforms/linux/tracing/ptrace.hpp"

#include "common/error.hpp"

#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

namespace pleat {
namespace {

sigset_t child_signal() {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

std::optional<Stop> wait_for(int tid, int options) {
    siginfo_t info{};
    // A tracer hears of its tracees' stops without WSTOPPED, which would add those of our untraced children.
    if (waitid(tid == any_tracee ? P_ALL : P_PID, static_cast<id_t>(tid), &info,
               WEXITED | WNOHANG | __WALL | options) ||
        info.si_pid == 0)
        return std::nullopt;
    return decode_stop(info);
}

} // namespace

Stop decode_stop(const siginfo_t& info) {
    using enum Stop::Kind;
    const int tid = info.si_pid, number = info.si_status & 0xff;
    if (info.si_code == CLD_EXITED) return {tid, ended, W_EXITCODE(info.si_status, 0)};
    if (info.si_code != CLD_TRAPPED) return {tid, ended, number};
    switch (info.si_status >> 8) {
    case 0: return {tid, number == (SIGTRAP | 0x80) ? system_call : signal, number};
    case PTRACE_EVENT_STOP: return {tid, number == SIGTRAP ? trap : group_stop};
    case PTRACE_EVENT_EXEC: return {tid, exec};
    case PTRACE_EVENT_EXIT: return {tid, exiting};
    default: return {tid, clone};
    }
}

Descriptor watch_for_stops() {
    const sigset_t set = child_signal();
    std::signal(SIGCHLD, SIG_DFL); // if ignored, it would not be sent for stops
    sigprocmask(SIG_BLOCK, &set, nullptr);
    return Descriptor(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
}

int read_sigchld(const Descriptor& sigchld) {
    signalfd_siginfo signal{};
    return read(sigchld.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_pid) : 0;
}

std::optional<Stop> peek_stop(int tid) { return wait_for(tid, WNOWAIT); }
void collect_stop(int tid) { wait_for(tid, 0); }

bool await_sigchld(Nanos deadline) {
    const Nanos left = deadline - now();
    const sigset_t set = child_signal();
    const timespec timeout = to_timespec(left);
    if (left > 0) sigtimedwait(&set, nullptr, &timeout);
    return left > 0;
}

bool seize(int tid) {
    constexpr long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
                             PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;
    return ptrace(PTRACE_SEIZE, tid, nullptr, options) == 0;
}

void request_trap(int tid) { ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr); }

void continue_thread(int tid, int signal, bool stop_at_system_calls) {
    ptrace(stop_at_system_calls ? PTRACE_SYSCALL : PTRACE_CONT, tid, nullptr, static_cast<long>(signal));
}

void step_thread(int tid, int signal) { ptrace(PTRACE_SINGLESTEP, tid, nullptr, static_cast<long>(signal)); }
void stay_in_group_stop(int tid) { ptrace(PTRACE_LISTEN, tid, nullptr, nullptr); }
void detach_thread(int tid) { ptrace(PTRACE_DETACH, tid, nullptr, nullptr); }

int event_message(int tid) {
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &message);
    return static_cast<int>(message);
}

Registers registers_of(int tid) {
    if (const auto registers = get_registers(tid)) return *registers;
    fail("it has ended");
}

std::uint64_t blocked_signals(int tid) {
    std::uint64_t set = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof set, &set);
    return set;
}

void set_blocked_signals(int tid, std::uint64_t set) { ptrace(PTRACE_SETSIGMASK, tid, sizeof set, &set); }

Address rseq_area(int tid) {
    __ptrace_rseq_configuration configuration{};
    ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof configuration, &configuration);
    return configuration.rseq_abi_pointer;
}

std::optional<siginfo_t> signal_details(int tid) {
    siginfo_t info{};
    if (ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info) != 0) return std::nullopt;
    return info;
}

std::optional<siginfo_t> timer_signal(const Stop& stop) {
    if (stop.kind != Stop::Kind::signal || stop.number != timer_signal_number) return std::nullopt;
    const auto details = signal_details(stop.tid);
    const bool ours = details && details->si_code == SI_TIMER &&
                      reinterpret_cast<std::uint64_t>(details->si_ptr) >> 32 == timer_signal_mark >> 32;
    return ours ? details : std::nullopt;
}

} // namespace pleat
