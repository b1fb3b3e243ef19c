// Keeps the fallback handler in each process. traps_threads.cpp stops the threads.
#include "platforms/linux/stepping/traps.hpp"

#include "common/error.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/system_call.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr Nanos patience = 2 * second;
constexpr Nanos moment = 5 * millisecond;
constexpr Nanos review_interval = 50 * millisecond;
constexpr Nanos longest_check_interval = 2 * second;

} // namespace

Traps::Traps(EventLoop& loop, Tracer& tracer, TrapHandler& handler)
    : tracer_(tracer), handler_(handler), ready_timer_(loop), review_timer_(loop) {
    tracer.observe(*this);
    review();
}

void Traps::attempt(Process& process, const std::function<void()>& work) {
    const int pid = process.pid;
    try {
        work();
    } catch (const Error& error) {
        if (Process* const survivor = tracer_.find(pid)) handler_.failed(*survivor, error.what());
    }
}

void Traps::process_started(Process& process, Process* parent) {
    ProcessState& state = processes_[process.pid];
    state = {};
    if (parent && is_active(*parent)) {
        state.fallback = processes_.at(parent->pid).fallback;
        state.functions = processes_.at(parent->pid).functions;
        state.active = true;
        return attempt(process, [&] { handler_.process_ready(process, parent); });
    }
    if (process.shares_memory) return; // a vfork child is prepared after its exec
    state.needs_fallback = true;
    if (!process.attached) state.until_prepared = tracer_.hold(process);
    ready_timer_.at(0, [this] { ready_new_processes(); });
}

void Traps::request_fallback(Process& process) {
    ProcessState& state = processes_.at(process.pid);
    state.needs_fallback = true;
    state.until_prepared = tracer_.hold(process);
    ready_timer_.at(0, [this] { ready_new_processes(); });
}

void Traps::ready_new_processes() {
    prepare_those([](const Process&) { return true; });
}

void Traps::prepare_those(bool (*chosen)(const Process&)) {
    const auto is_due = [&](const auto& entry) {
        return entry.second.needs_fallback && chosen(*tracer_.find(entry.first));
    };
    for (auto next = std::ranges::find_if(processes_, is_due); next != processes_.end();
         next = std::ranges::find_if(processes_, is_due))
        prepare(*tracer_.find(next->first));
}

void Traps::prepare(Process& process) {
    const int pid = process.pid;
    const std::uint64_t generation = process.generation;
    const auto survivor = [&] {
        Process* const found = tracer_.find(pid);
        return found && found->generation == generation ? found : nullptr;
    };
    Tracer::Hold held;
    ProcessState& state = processes_.at(pid);
    state.needs_fallback = false;
    const bool is_new = !state.active;
    try {
        with_remote_syscalls(pid, [&](RemoteSyscalls& remote, Process& stopped) {
            held = tracer_.hold(stopped);
            processes_.at(pid).fallback.install(remote, stopped);
            // Under Yama, a program that was started for us can be traced only by the process that it names. Name the
            // guardian.
            if (!stopped.attached && remote.allows(SYS_prctl, {PR_SET_PTRACER}))
                remote.call(SYS_prctl, {PR_SET_PTRACER, static_cast<std::uint64_t>(guardian_.pid())});
        });
    } catch (const Error& error) {
        if (survivor() && is_new) return handler_.failed(process, error.what());
        if (survivor()) replan(process); // it is ending, or busy in the kernel until the next review
        return;
    }
    if (!survivor()) return;
    attempt(process, [&] {
        if (!state.functions.found() && !is_new && now() < state.started + patience) tracer_.refresh_modules(process);
        state.active = true;
        if (is_new) handler_.process_ready(process, nullptr);
        replan_stopped(process);
    });
}

/// A trap that is pending would go to the program during the remote system calls.
Thread* Traps::thread_for_remote_syscalls(Process& process) const {
    const FallbackHandler& fallback = processes_.at(process.pid).fallback;
    Thread* fit = nullptr;
    for (auto& [tid, thread] : process.threads) {
        const std::optional<int> pending = pending_trap(tid);
        if (!pending && !fit) fit = &thread;
        if (is_active(process) && fit) break;
        // The fallback handler may be removed next, so no thread may be in it or have a trap of ours pending.
        if ((pending && is_ours(tid, *pending)) || fallback.contains(get_registers(tid).value_or(Registers{}).pc()))
            return nullptr;
    }
    return fit;
}

void Traps::with_remote_syscalls(int pid, const std::function<void(RemoteSyscalls&, Process&)>& work) {
    Tracer::Hold held;
    for (const Nanos deadline = now() + patience; Process* process = tracer_.find(pid);) {
        if (now() > deadline) fail("its threads cannot be stopped");
        held = tracer_.hold(*process);
        processes_.at(pid).until_prepared.reset();
        if (!tracer_.await_all_stop(pid, moment)) {
            prepare_those([](const Process& other) { return other.shares_memory; }); // a vfork may wait for them
            continue;
        }
        process = tracer_.find(pid);
        if (!process) return;
        if (Thread* const thread = thread_for_remote_syscalls(*process)) {
            tracer_.load_modules(*process);
            const Address start = as_resumed(registers_of(thread->tid)).pc();
            {
                RemoteSyscalls remote(tracer_, *thread);
                work(remote, *process);
            }
            if (const Registers after = registers_of(thread->tid); as_resumed(after).pc() != start)
                enter_handler(*thread, after);
            return;
        }
        // Let the threads take their traps.
        if (held.use_count() > 1) fail("it is paused in the middle of a trap");
        held.reset();
        usleep(200);
    }
}

/// Reinstalls the fallback handler now and then. A raw system call, or a trap with SIGTRAP blocked, removes it
/// unnoticed.
void Traps::review() {
    review_timer_.at(now() + review_interval, [this] { review(); });
    processor_.unbind_quiet();
    for (auto& [pid, state] : processes_) {
        // Programs set their handlers early, so they are asked ever more seldom.
        if (!state.active || (now() < state.next_check && is_caught(tracer_.find(pid)->any_thread(), SIGTRAP)))
            continue;
        state.next_check = now() + std::min(now() - state.started, longest_check_interval);
        state.needs_fallback = true;
    }
    ready_new_processes();
}

void Traps::process_ending(Process& process, Ending) { processes_.erase(process.pid); }

void Traps::detaching(Process& process) {
    const int pid = process.pid;
    ProcessState& state = processes_.at(pid);
    state.active = false;
    state.needs_fallback = false;
    state.until_prepared.reset();
    replan(process);
    try {
        with_remote_syscalls(pid, [&](RemoteSyscalls& remote, Process& stopped) {
            for (const auto& [tid, thread] : stopped.threads)
                if (const auto found = threads_.find(tid); found != threads_.end()) found->second.mask.restore(tid);
            processes_.at(pid).fallback.remove(remote, stopped);
        });
    } catch (const Error&) {
        // Leave the fallback handler in, to catch any trap that is still to come.
    }
}

} // namespace pleat
