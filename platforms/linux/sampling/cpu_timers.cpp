#include "platforms/linux/sampling/cpu_timers.hpp"

#include "common/error.hpp"
#include "platforms/linux/sampling/clock_samples.hpp"
#include "platforms/linux/tracing/call_chain.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/remote_syscalls.hpp"
#include "platforms/linux/tracing/waits.hpp"

#include <sstream>
#include <sys/syscall.h>
#include <sys/utsname.h>

namespace pleat {
namespace {

/// How long a running thread is given to stop or block by itself.
constexpr Nanos patience_to_start = 10 * millisecond, patience_to_delete = 200 * millisecond;
/// So many stale timers are deleted at once.
constexpr std::size_t stale_batch = 16;
/// Timers take at most one part in this many of the user's RLIMIT_SIGPENDING.
constexpr long queue_share = 4;

constexpr int times_to_be_sure = 3;
constexpr const char* blocks_signal = "it blocks the signal of pleat's timer";

const SignalAction ignore{reinterpret_cast<Address>(SIG_IGN)};

struct ListedTimer {
    std::uint64_t id;
    int tid;
};

/// Ours, and any that a killed pleatd has left.
std::vector<ListedTimer> list_timers(const Process& process) {
    std::vector<ListedTimer> found;
    std::istringstream lines(proc_text(process.any_thread(), "timers"));
    std::uint64_t id = 0, value = 0;
    for (std::string line; std::getline(lines, line);) {
        std::sscanf(line.c_str(), "ID: %lu", &id);
        if (std::sscanf(line.c_str(), "signal: %*d/%lx", &value) == 1 && value >> 32 == timer_signal_mark >> 32)
            found.push_back({id, static_cast<int>(value & INT32_MAX)});
    }
    return found;
}

/// The timers of threads that have ended, and any with this thread's id, which an earlier thread may have had.
std::vector<ListedTimer> stale_timers(const Thread& thread) {
    std::vector<ListedTimer> stale = list_timers(*thread.process);
    std::erase_if(stale,
                  [&](ListedTimer one) { return one.tid != thread.tid && thread.process->threads.contains(one.tid); });
    stale.resize(std::min(stale.size(), 2 * stale_batch));
    return stale;
}

/// Before 5.10, Linux raised the signal in the tick's interrupt, from where it cuts system calls short.
bool kernel_suits() {
    static const bool suits = [] {
        utsname names{};
        std::pair version(0, 0);
        uname(&names);
        std::sscanf(names.release, "%d.%d", &version.first, &version.second);
        return version >= std::pair(5, 10) && access("/proc/self/timers", R_OK) == 0;
    }();
    return suits;
}

bool signal_kills(std::string_view status) {
    return !in_signal_set(status, "SigIgn", timer_signal_number) &&
           !in_signal_set(status, "SigCgt", timer_signal_number);
}

/// What a thread has to do for a timer. Fails with the reason if it cannot.
class TimerCalls {
public:
    explicit TimerCalls(const Thread& thread) : status_(proc_text(thread.tid, "status")), seccomp_(thread, status_) {
        if (!kernel_suits()) fail("this kernel's timers would interrupt its system calls; Linux 5.10 is needed");
        if (const char* const reason = RemoteSyscalls::refusal(thread, seccomp_)) fail("{}", reason);
        long queued = 0, limit = 0;
        std::sscanf(status_field(status_, "SigQ").c_str(), "%ld/%ld", &queued, &limit);
        if (limit >= 0 && queued >= limit / queue_share)
            fail("its user's queue of signals is filling up; raise `ulimit -i`");

        // The last is its id in its own namespace.
        const std::string ids = status_field(status_, "NSpid");
        event.sigev_value.sival_ptr =
            reinterpret_cast<void*>(timer_signal_mark | static_cast<std::uint64_t>(thread.tid));
        event.sigev_signo = timer_signal_number;
        event.sigev_notify = SIGEV_THREAD_ID;
        event._sigev_un._tid = ids.empty() ? thread.tid : std::atoi(ids.c_str() + (ids.find_last_of(" \t") + 1));
    }

    bool must_ignore_signal() const { return signal_kills(status_); }
    bool blocks_signal() const { return in_signal_set(status_, "SigBlk", timer_signal_number); }
    /// `pleat watch` causes such traps, and remote system calls would deliver one to the program.
    bool has_pending_trap() const { return in_signal_set(status_, "SigPnd", SIGTRAP); }
    void check(const SystemCall& call) const {
        if (!seccomp_.allows(call)) fail("{}", seccomp_.refusal());
    }

    sigevent event{};

private:
    std::string status_;
    Seccomp seccomp_;
};

SystemCall::Arguments to_ignore(Address action) { return {timer_signal_number, action, 0, sizeof(std::uint64_t)}; }

itimerspec schedule(Nanos first, Nanos period) { return {to_timespec(period), to_timespec(first)}; }

long checked(long result) {
    if (result < 0) fail("it cannot have a timer: {}", std::strerror(static_cast<int>(-result)));
    return result;
}

void delete_timers(RemoteSyscalls& remote, const std::vector<ListedTimer>& timers) {
    for (const ListedTimer timer : timers) remote.call(SYS_timer_delete, {timer.id});
}

int create_timer(RemoteSyscalls& remote, const Thread& thread, const TimerCalls& calls) {
    delete_timers(remote, stale_timers(thread));
    struct Data {
        sigevent event;
        int id;
    } data{calls.event};
    checked(remote.call(SYS_timer_create, data, [](Address at) {
        return SystemCall::Arguments{CLOCK_THREAD_CPUTIME_ID, at, at + offsetof(Data, id)};
    }));
    return data.id;
}

} // namespace

Nanos CpuTimers::kernel_tick() {
    static const Nanos tick = [] {
        timespec resolution{};
        clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
        return to_nanos(resolution);
    }();
    return tick;
}

CpuTimers::CpuTimers(Tracer& tracer) : tracer_(tracer) { tracer.observe(*this); }

Nanos CpuTimers::period(const Thread& thread) const {
    const auto found = threads_.find(thread.tid);
    return found == threads_.end() ? 0 : found->second.period;
}

const char* CpuTimers::refusal(const Thread& thread) const {
    const auto found = threads_.find(thread.tid);
    return found == threads_.end() || found->second.refusal.empty() ? nullptr : found->second.refusal.c_str();
}

/// The signal comes at the tick after the expiry. Skipping a random number of whole ticks makes each of a thread's
/// first moments as likely to be sampled as any later one.
Nanos CpuTimers::first_expiry() {
    const Nanos skipped = std::uniform_int_distribution<Nanos>(0, usual_period - 1)(random_) / kernel_tick();
    return skipped * kernel_tick() + 1;
}

/// A thread at its birth is in no call and has a stack, so it makes its timer without another stop.
void CpuTimers::thread_created(Thread& thread) {
    Process& process = *thread.process;
    // Most programs then never need a timer, and keep their signals just as they were.
    if (ClockSamples::are_allowed()) return;
    auto registers = get_registers(thread.tid);
    if (!registers || !registers->is_64_bit() || leaving_.contains(process.pid)) return;
    try {
        const TimerCalls calls(thread);
        registers->set_system_call_number(-1);
        CallChain chain(*registers, 0);
        const auto add = [&](SystemCall call, std::optional<std::size_t> output = {}) {
            calls.check(call);
            chain.add({.call = call, .goes_on_if = 0, .keeps_error = false, .output_argument = output});
        };
        if (calls.must_ignore_signal()) add({SYS_rt_sigaction, to_ignore(chain.place(ignore))});
        add({SYS_timer_create, {CLOCK_THREAD_CPUTIME_ID, chain.place(calls.event)}}, 2);
        add({SYS_timer_settime, {0, 0, chain.place(schedule(first_expiry(), usual_period))}});
        if (const auto stale = stale_.find(process.pid); stale != stale_.end() && stale->second >= stale_batch) {
            for (const ListedTimer one : stale_timers(thread)) add({SYS_timer_delete, {one.id}});
            stale->second -= std::min(stale->second, 2 * stale_batch);
        }
        tracer_.load_modules(process);
        if (const auto start = chain.start(process)) {
            set_registers(thread.tid, *start);
            threads_[thread.tid] = {.period = usual_period, .chain_deadline = now() + patience_to_delete};
        }
    } catch (const Error& error) {
        threads_[thread.tid].refusal = error.what();
    }
}

void CpuTimers::set_period(Thread& thread, Nanos period) {
    ThreadTimer& timer = threads_[thread.tid];
    if (timer.awaits_trap || !timer.refusal.empty()) return;
    try {
        // The C library blocks it too, but only for moments.
        const bool is_blocked = !timer.id && TimerCalls(thread).blocks_signal();
        timer.times_blocked = is_blocked ? timer.times_blocked + 1 : 0;
        if (timer.times_blocked == times_to_be_sure) fail("{}", blocks_signal);
        if (is_blocked) return;
    } catch (const Error& error) {
        timer.refusal = error.what();
        return;
    }
    timer.awaits_trap = true;
    tracer_.at_trap(thread, patience_to_start, [this, period](Thread& trapped) { set_in_trap(trapped, period); });
}

void CpuTimers::note_time(Thread& thread, Nanos used) {
    ThreadTimer& timer = threads_[thread.tid];
    timer.unchecked_time += used;
    if (timer.period == 0 || timer.unchecked_time < 2 * timer.period || !thread.traced || !timer.refusal.empty())
        return;
    timer.unchecked_time = 0;
    const bool has_expired = std::exchange(timer.has_expired, false);
    const std::string status = proc_text(thread.tid, "status");
    if (!has_expired && in_signal_set(status, "SigBlk", timer_signal_number) &&
        in_signal_set(status, "SigPnd", timer_signal_number)) {
        timer.refusal = blocks_signal;
        timer.period = 0;
        if (!RemoteSyscalls::refusal(thread))
            tracer_.at_trap(thread, 0, [this](Thread& trapped) { withdraw(trapped); });
    } else if (!status.empty() && signal_kills(status)) {
        set_period(thread, timer.period);
    }
}

void CpuTimers::withdraw(Thread& thread) {
    try {
        RemoteSyscalls remote(tracer_, thread);
        delete_timers(remote, stale_timers(thread));
        struct Data {
            SignalSet wanted = signal_bit(timer_signal_number);
            timespec no_time{};
        } data;
        remote.call(SYS_rt_sigtimedwait, data, [](Address at) {
            return SystemCall::Arguments{at, 0, at + offsetof(Data, no_time), sizeof(SignalSet)};
        });
    } catch (const Error&) {
        // It has ended.
    }
}

void CpuTimers::set_in_trap(Thread& thread, Nanos period) {
    ThreadTimer& timer = threads_[thread.tid];
    timer.awaits_trap = false;
    if (!timer.refusal.empty() || leaving_.contains(thread.process->pid)) return;
    try {
        const TimerCalls calls(thread);
        if (calls.has_pending_trap()) return;
        tracer_.load_modules(*thread.process);
        RemoteSyscalls remote(tracer_, thread);
        if (SignalAction action = ignore; calls.must_ignore_signal())
            checked(remote.call(SYS_rt_sigaction, action, to_ignore));
        const Nanos first = timer.id ? usual_period : first_expiry();
        if (!timer.id) timer.id = create_timer(remote, thread, calls);
        itimerspec times = schedule(std::min(period, first), period);
        checked(remote.call(SYS_timer_settime, times, [&](Address at) {
            return SystemCall::Arguments{static_cast<std::uint64_t>(*timer.id), 0, at};
        }));
        timer.period = period;
    } catch (const Error& error) {
        timer.refusal = error.what();
    }
}

void CpuTimers::timer_expired(Thread& thread, const Registers&, const siginfo_t& signal) {
    ThreadTimer& timer = threads_[thread.tid];
    timer.id = signal.si_timerid;
    timer.has_expired = true;
    if (timer.period == 0) timer.period = usual_period; // a killed pleatd's
}

/// Stops the timer. With no tracer to withhold its signal a handler would run, on a stack that may have no room for it.
void CpuTimers::tracing_pauses(Thread& thread) {
    if (period(thread) != 0) set_in_trap(thread, 0);
}

void CpuTimers::thread_ending(Thread& thread, Ending) {
    const auto timer = threads_.extract(thread.tid);
    if (timer && (timer.mapped().period != 0 || timer.mapped().id)) ++stale_[thread.process->pid];
}

void CpuTimers::process_ending(Process& process, Ending) {
    stale_.erase(process.pid);
    leaving_.erase(process.pid);
}

bool CpuTimers::is_making_timer(const Process& process) {
    const std::vector<ListedTimer> listed = list_timers(process);
    return std::ranges::any_of(process.threads, [&](const auto& entry) {
        const int tid = entry.first;
        return now() < threads_[tid].chain_deadline && std::ranges::count(listed, tid, &ListedTimer::tid) == 0;
    });
}

/// The C library's handler for the signal makes two calls, which a sandbox entered since may not allow.
void CpuTimers::silence(Process& process) {
    for (const ListedTimer timer : list_timers(process)) {
        const auto found = process.threads.find(timer.tid);
        const std::string status = proc_text(timer.tid, "status");
        if (found == process.threads.end() || !in_signal_set(status, "SigCgt", timer_signal_number)) continue;
        if (!Seccomp(found->second, status).filtered()) continue;
        tracer_.force_trap(found->second, [](Thread& trapped) {
            const Seccomp seccomp(trapped);
            if (seccomp.allows({SYS_getpid}) && seccomp.allows({SYS_rt_sigreturn})) return;
            set_blocked_signals(trapped.tid, blocked_signals(trapped.tid) | signal_bit(timer_signal_number));
        });
    }
}

/// Its timer has to be stopped first, which a filter may forbid.
bool CpuTimers::needs_tracing(const Process& process) const {
    return std::ranges::any_of(process.threads, [&](const auto& entry) {
        return period(entry.second) != 0 && Seccomp(entry.second).filtered();
    });
}

void CpuTimers::detaching(Process& leaving) {
    const int pid = leaving.pid;
    leaving_.insert(pid);
    while (tracer_.find(pid) && is_making_timer(*tracer_.find(pid))) tracer_.let_run(millisecond);
    if (!tracer_.find(pid) || list_timers(*tracer_.find(pid)).empty()) return;
    Process& process = *tracer_.find(pid);
    // One that is blocked can be stopped at once, and one that runs is soon stopped by its timer.
    Thread* chosen = nullptr;
    for (auto& [tid, thread] : process.threads) {
        const StopCheck::State state = check_before_stop(thread).state;
        if (state != StopCheck::State::unstoppable &&
            (!chosen || period(*chosen) == 0 || state == StopCheck::State::stoppable))
            chosen = &thread;
        if (state == StopCheck::State::stoppable) break;
    }
    if (!chosen || RemoteSyscalls::refusal(*chosen)) return silence(process);
    tracer_.at_trap(*chosen, period(*chosen) != 0 ? patience_to_delete : patience_to_start, [this](Thread& trapped) {
        try {
            RemoteSyscalls remote(tracer_, trapped);
            delete_timers(remote, list_timers(*trapped.process));
        } catch (const Error&) {
            silence(*trapped.process);
        }
    });
}

} // namespace pleat
