#include "platforms/linux/stepping/traps.hpp"

#include "common/error.hpp"
#include "platforms/linux/tracing/interrupted_call.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

using Kind = Operation::Kind;

constexpr Nanos patience = 2 * second;
constexpr Nanos review_interval = 50 * millisecond;
constexpr Nanos longest_check_interval = 2 * second;
/// Fewer rounds of a repeated instruction are quicker to step than to race through.
constexpr std::uint64_t rounds_worth_racing = 4;
constexpr std::uint64_t trap_flag = 0x100;
constexpr std::uint64_t trap_bit = 1 << (SIGTRAP - 1);
/// What the kernel gives as si_code when a stepped thread enters a signal handler.
constexpr int handler_entry = SIGTRAP;

/// Returns whether it was blocked. A trap that finds it blocked makes the kernel drop the handler.
bool set_traps_blocked(int tid, bool blocked) {
    std::uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask);
    const bool was_blocked = mask & trap_bit;
    mask ^= trap_bit;
    if (was_blocked != blocked) ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    return was_blocked;
}

bool status_has_trap(int tid, std::string_view field) {
    return std::strtoull(status_field(proc_text(tid, "status"), field).c_str(), nullptr, 16) & trap_bit;
}

/// A stop that we ask for overtakes a trap that the thread has already taken.
bool has_trap_pending(int tid) { return status_has_trap(tid, "SigPnd"); }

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
    Guarded& guarded = processes_[process.pid] = {};
    if (parent && is_active(*parent)) {
        guarded.net = processes_.at(parent->pid).net;
        guarded.active = true;
        return attempt(process, [&] { handler_.process_ready(process, parent); });
    }
    guarded.is_new = true;
    if (!process.attached) guarded.until_ready = tracer_.hold(process);
    ready_timer_.at(0, [this] { ready_new_processes(); });
}

void Traps::ready_new_processes() {
    for (;;) {
        const auto next = std::ranges::find_if(processes_, [](const auto& entry) { return entry.second.is_new; });
        if (next == processes_.end()) return;
        const int pid = next->first;
        const Tracer::Hold held = tracer_.hold(*tracer_.find(pid));
        next->second = {};
        attempt(*tracer_.find(pid), [&] {
            with_errand(pid, [&](Errand& errand, Process& process) { processes_.at(pid).net.spread(errand, process); });
            Process* const process = tracer_.find(pid);
            if (!process || processes_.at(pid).is_new) return; // it has ended, or is another program by now
            processes_.at(pid).active = true;
            handler_.process_ready(*process, nullptr);
            replan_stopped(*process);
        });
    }
}

void Traps::with_errand(int pid, const std::function<void(Errand&, Process&)>& work) {
    for (const Nanos deadline = now() + patience; Process* process = tracer_.find(pid);) {
        Tracer::Hold held = tracer_.hold(*process);
        const bool standing = tracer_.await_standstill(pid, patience);
        if (!(process = tracer_.find(pid))) return;
        if (standing &&
            std::ranges::none_of(process->threads, has_trap_pending, [](const auto& entry) { return entry.first; })) {
            if (process->space.modules().empty()) tracer_.refresh_modules(*process);
            Errand errand(tracer_, process->threads.begin()->second);
            return work(errand, *process);
        }
        if (now() > deadline) fail("its threads cannot be stopped");
        held.reset();
        await_news(now() + millisecond);
    }
}

void Traps::review() {
    review_timer_.at(now() + review_interval, [this] { review(); });
    processor_.let_go_of_quiet();
    std::vector<int> due;
    for (auto& [pid, guarded] : processes_) {
        // Programs set their handlers early, so they are asked ever more seldom.
        if (!guarded.active || (now() < guarded.next_check && status_has_trap(pid, "SigCgt"))) continue;
        guarded.next_check = now() + std::min(now() - guarded.started, longest_check_interval);
        if (!tracer_.find(pid)->shares_memory) due.push_back(pid);
    }
    for (const int pid : due) {
        try {
            with_errand(pid, [&](Errand& errand, Process& process) { processes_.at(pid).net.spread(errand, process); });
        } catch (const Error&) {
            // It is ending, or busy in the kernel until the next time.
        }
    }
}

void Traps::thread_started(Thread& thread) {
    if (is_active(*thread.process)) request_plan(thread);
}

void Traps::replan(Process& process) {
    for (auto& [tid, thread] : process.threads) request_plan(thread);
}

void Traps::replan_stopped(Process& process) {
    for (auto& [tid, thread] : process.threads)
        if (const auto registers = get_registers(tid)) follow(thread, *registers, handler_.plan_for(thread));
}

void Traps::request_plan(Thread& thread) {
    tracer_.interrupt(thread, [this](Thread& stopped, const Registers& registers) {
        if (is_active(*stopped.process))
            attempt(*stopped.process, [&] { follow(stopped, registers, handler_.plan_for(stopped)); });
    });
}

void Traps::follow(Thread& thread, const Registers& registers, const TrapPlan& plan) {
    Trapped& trapped = threads_[thread.tid];
    const bool was_stepping = std::exchange(trapped.plan, plan).step;
    if (plan.step || !plan.breakpoints.empty()) trapped.blocked_traps |= set_traps_blocked(thread.tid, false);
    if (plan.step && !was_stepping) start_step(thread, trapped, registers);
    if (!plan.step) {
        trapped.racing = false;
        processor_.let_go(thread.tid);
        tracer_.set_gait(thread, Gait::run);
    }
    set_breakpoints(thread, trapped);
}

void Traps::set_breakpoints(const Thread& thread, Trapped& trapped) {
    std::vector<Breakpoint> breakpoints = trapped.plan.breakpoints;
    if (trapped.racing) breakpoints.push_back({trapped.operation.end()});
    if (!breakpoints.empty()) guardian_.ward(thread.tid);
    trapped.debug_registers.set(thread.tid, breakpoints);
}

Operation Traps::operation_at(const Process& process, Address address) {
    const LoadedModule* const loaded = process.space.module_at(address);
    if (!loaded) return Operation::at(process, address);
    Operation operation = operations_.at(*loaded, address, [&](Address) { return Operation::at(process, address); });
    operation.address = address;
    return operation;
}

void Traps::start_step(Thread& thread, Trapped& trapped, const Registers& registers) {
    trapped.ever_stepped = true;
    trapped.before = as_resumed(registers);
    trapped.operation = operation_at(*thread.process, trapped.before.rip);
    const bool calls_system = trapped.operation.kind == Kind::system_call;
    if (calls_system) processor_.let_go(thread.tid);
    if (!calls_system) processor_.trapped(thread.tid);

    const bool races = trapped.operation.kind == Kind::repeated && trapped.before.rcx > rounds_worth_racing;
    if (std::exchange(trapped.racing, races) || races) set_breakpoints(thread, trapped);
    // The trap that ends a step must not find itself blocked.
    const bool may_block_traps = calls_system && trapped.before.rax == SYS_rt_sigprocmask;
    tracer_.set_gait(thread, races ? Gait::run : may_block_traps ? Gait::to_system_call : Gait::step);
}

void Traps::finish_step(Thread& thread, Trapped& trapped, const Registers& after) {
    const Operation operation = trapped.operation;
    const Registers before = trapped.before;
    Step step{operation, before, after};
    if (operation.kind == Kind::repeated) step.executions = before.rcx - after.rcx + (after.rcx == 0);
    if (operation.kind == Kind::push_flags) { // or the program would set our trap flag again as its own
        const auto flags = static_cast<std::uint16_t>(thread.process->read_word(after.rsp).value_or(0) & ~trap_flag);
        thread.process->write(after.rsp, bytes_of(flags));
    }
    start_step(thread, trapped, after);
    if (step.executions > 0) handler_.stepped(thread, step);
}

bool Traps::signalled(Thread& thread, int signal) {
    const auto found = threads_.find(thread.tid);
    if (found == threads_.end()) return false;
    Trapped& trapped = found->second;
    const int code = signal == SIGTRAP ? signal_details(thread.tid).value_or(siginfo_t{}).si_code : 0;
    const bool ours = code == TRAP_HWBKPT ||
                      (trapped.ever_stepped && (code == TRAP_TRACE || code == TRAP_BRKPT || code == handler_entry));
    const auto registers = ours || trapped.plan.step ? get_registers(thread.tid) : std::nullopt;
    if (!registers) return ours;
    attempt(*thread.process, [&] {
        if (ours) return take_trap(thread, trapped, code, *registers);
        if (trapped.racing) finish_step(thread, trapped, *registers);
        if (trapped.plan.step) tracer_.set_gait(thread, Gait::step); // to see a handler start
    });
    return ours;
}

void Traps::take_trap(Thread& thread, Trapped& trapped, int code, const Registers& registers) {
    const auto fired = code == TRAP_TRACE || code == TRAP_HWBKPT
                           ? trapped.debug_registers.fired(thread.tid, code == TRAP_HWBKPT)
                           : std::nullopt;
    if (!trapped.plan.step) {
        if (code == TRAP_HWBKPT && processor_.trapped(thread.tid)) tracer_.set_gait(thread, Gait::to_system_call);
    } else if (code == handler_entry) {
        set_traps_blocked(thread.tid, false);
        start_step(thread, trapped, registers);
        handler_.entered_handler(thread, registers);
    } else if (code == TRAP_TRACE || trapped.racing ||
               (code == TRAP_BRKPT && as_resumed(registers).rip != trapped.before.rip)) {
        finish_step(thread, trapped, registers);
    }
    if (fired && std::ranges::count(trapped.plan.breakpoints, *fired) > 0) handler_.hit(thread, registers, *fired);
    if (code == TRAP_TRACE && trapped.plan.step) take_jump(thread, trapped);
}

/// A trap costs far more than working out a jump, and every fifth instruction or so is one.
void Traps::take_jump(Thread& thread, Trapped& trapped) {
    const auto destination = trapped.operation.jump_destination(trapped.before.eflags);
    if (!destination || ptrace(PTRACE_POKEUSER, thread.tid, offsetof(user, regs.rip), *destination) != 0) return;
    Registers after = trapped.before;
    after.rip = *destination;
    finish_step(thread, trapped, after);
}

void Traps::at_system_call(Thread& thread, const Registers& registers) {
    const auto found = threads_.find(thread.tid);
    if (found == threads_.end()) return;
    Trapped& trapped = found->second;
    if (!trapped.plan.step) {
        processor_.let_go(thread.tid);
        tracer_.set_gait(thread, Gait::run);
    } else if (static_cast<long>(registers.rax) != -ENOSYS) { // as it is on the way in
        set_traps_blocked(thread.tid, false);
        attempt(*thread.process, [&] { finish_step(thread, trapped, registers); });
    }
}

bool Traps::is_writing(const Thread& thread, Address begin, std::size_t size) const {
    const auto found = threads_.find(thread.tid);
    return found != threads_.end() && found->second.plan.step &&
           found->second.operation.writes(found->second.before, begin, size);
}

void Traps::thread_ending(Thread& thread, Ending ending) {
    processor_.let_go(thread.tid);
    guardian_.forget(thread.tid);
    const auto entry = threads_.extract(thread.tid);
    if (!entry || ending == Ending::detach) return;
    const Trapped& trapped = entry.mapped();
    if (trapped.plan.step && trapped.operation.kind == Kind::system_call) // which never returns
        handler_.stepped(thread, {trapped.operation, trapped.before, trapped.before});
}

void Traps::process_ending(Process& process, Ending) { processes_.erase(process.pid); }

void Traps::detaching(Process& process) {
    const int pid = process.pid;
    processes_.at(pid).active = processes_.at(pid).is_new = false;
    try {
        Tracer::Hold held = tracer_.hold(process);
        tracer_.await_standstill(pid, patience);
        if (!tracer_.find(pid)) return;
        for (auto& [tid, thread] : tracer_.find(pid)->threads) {
            const auto registers = get_registers(tid);
            if (!registers || !threads_.contains(tid)) continue;
            follow(thread, *registers, {});
            if (threads_[tid].blocked_traps && !has_trap_pending(tid)) set_traps_blocked(tid, true);
        }
        held.reset();
        processes_.at(pid).until_ready.reset();
        with_errand(pid, [&](Errand& errand, Process& stopped) { processes_.at(pid).net.take_away(errand, stopped); });
    } catch (const Error&) {
        // The net stays, for whatever is still to come.
    }
}

} // namespace pleat
