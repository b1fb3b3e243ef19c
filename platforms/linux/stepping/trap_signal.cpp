#include "platforms/linux/stepping/trap_signal.hpp"

#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/runtimes/libc/libc.hpp"

#include <algorithm>
#include <array>
#include <sys/ptrace.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr SignalSet trap_bit = signal_bit(SIGTRAP);

bool holds_trap(const Process& process, Address set) { return process.read_word(set).value_or(0) & trap_bit; }

/// For the first two arguments of sigprocmask.
bool mask_endangers(const Process& process, std::uint64_t how, Address set) {
    return set != 0 && static_cast<int>(how) != SIG_UNBLOCK && holds_trap(process, set);
}

/// For the first two arguments of sigaction.
bool action_endangers(const Process& process, std::uint64_t signal, Address action, Address mask_offset) {
    return action != 0 && (static_cast<int>(signal) == SIGTRAP || holds_trap(process, action + mask_offset));
}

} // namespace

std::optional<int> pending_trap(int tid) {
    std::array<siginfo_t, 32> queue;
    const __ptrace_peeksiginfo_args wanted{.off = 0, .flags = 0, .nr = queue.size()};
    const long size = ptrace(PTRACE_PEEKSIGINFO, tid, &wanted, queue.data());
    for (const siginfo_t& signal : std::span(queue).first(static_cast<std::size_t>(std::max(size, 0L))))
        if (signal.si_signo == SIGTRAP) return signal.si_code;
    return std::nullopt;
}

void TrapMask::unblock(int tid) {
    const SignalSet mask = blocked_signals(tid);
    if ((mask & trap_bit) == 0) return;
    own_mask_ = mask;
    set_blocked_signals(tid, mask & ~trap_bit);
}

void TrapMask::restore(int tid) const {
    // glibc starts a thread with its own two signals blocked as well.
    constexpr SignalSet glibcs_own = signal_bit(libc::own_signals[0]) | signal_bit(libc::own_signals[1]);
    const SignalSet mask = blocked_signals(tid) | trap_bit;
    if ((mask | glibcs_own) == (own_mask_ | glibcs_own)) set_blocked_signals(tid, mask);
}

bool call_endangers(const Process& process, const Registers& registers) {
    const auto [number, arguments] = registers.next_system_call();
    return (number == SYS_rt_sigprocmask && mask_endangers(process, arguments[0], arguments[1])) ||
           (number == SYS_rt_sigaction &&
            action_endangers(process, arguments[0], arguments[1], offsetof(SignalAction, mask)));
}

void SignalFunctions::find(const Process& process) {
    if (library_found_) return;
    const auto library = std::ranges::find_if(process.space.modules(), libc::holds_signal_functions);
    if (library == process.space.modules().end()) return;
    if (const auto linked = libc::signal_mask_function(*library->module)) set_mask_ = library->bias + *linked;
    if (const auto linked = libc::signal_action_function(*library->module)) set_action_ = library->bias + *linked;
    library_found_ = true;
}

std::vector<Address> SignalFunctions::entries() const {
    std::vector<Address> addresses{set_mask_, set_action_};
    std::erase(addresses, 0);
    return addresses;
}

bool SignalFunctions::endanger(const Process& process, const Registers& registers) const {
    return (registers.pc() == set_mask_ && mask_endangers(process, registers.argument(0), registers.argument(1))) ||
           (registers.pc() == set_action_ && action_endangers(process, registers.argument(0), registers.argument(1),
                                                              offsetof(struct sigaction, sa_mask)));
}

} // namespace pleat
