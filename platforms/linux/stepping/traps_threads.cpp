// Stops each thread as its plan says, and never with SIGTRAP blocked.
#include "platforms/arch/stepping.hpp"
#include "platforms/linux/stepping/traps.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/system_call.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

using Kind = Operation::Kind;

/// Up to so many rounds of a repeated instruction, stepping is quicker than setting a breakpoint at its end.
constexpr std::uint64_t most_rounds_stepped = 4;
/// Between two traps, so that signals and the other threads have their turn.
constexpr int most_emulated = 200;

/// What the kernel gives as si_code when a stepped thread enters a signal handler.
constexpr int handler_entry = SIGTRAP;

bool is_entering_call(int tid) {
    std::uint8_t kind = 0; // the first field of the answer
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof kind, &kind);
    return kind == PTRACE_SYSCALL_INFO_ENTRY;
}

/// In flags that have been saved, or the program would set our step flag again as its own.
void clear_saved_step_flag(const Process& process, Address flags) {
    process.write(flags, arch::code_bytes(arch::without_step_flag(process.read_word(flags).value_or(0))));
}

} // namespace

void Traps::thread_started(Thread& thread) {
    if (is_active(*thread.process)) request_plan(thread);
}

void Traps::replan(Process& process) {
    for (auto& [tid, thread] : process.threads) request_plan(thread);
}

void Traps::replan_stopped(Process& process) {
    for (auto& [tid, thread] : process.threads)
        if (const auto registers = get_registers(tid))
            follow(thread, *registers, handler_.plan_for(thread, *registers));
}

void Traps::request_plan(Thread& thread) {
    tracer_.interrupt(thread, [this](Thread& stopped, const Registers& registers) {
        Process& process = *stopped.process;
        attempt(process, [&] {
            follow(stopped, registers, is_active(process) ? handler_.plan_for(stopped, registers) : TrapPlan{});
        });
    });
}

void Traps::follow(Thread& thread, const Registers& registers, TrapPlan plan) {
    ThreadState& trapped = threads_[thread.tid];
    const bool was_stepping = trapped.plan.step;
    trapped.plan = plan;
    const bool traps = plan.step || !plan.breakpoints.empty();
    if (traps) trapped.mask.unblock(thread.tid);
    if (traps) processes_.at(thread.process->pid).functions.find(*thread.process);
    if (plan.step && !was_stepping) start_step(thread, trapped, registers);
    if (!plan.step) {
        // Before an instruction that restores the flags, the kernel takes the step flag for the program's.
        if (was_stepping) arch::clear_step_flag(thread.tid, registers);
        trapped.runs_to_end = false;
        trapped.disarmed = trapped.disarmed && traps;
        processor_.unbind(thread.tid);
        tracer_.set_resume_mode(thread, trapped.disarmed ? ResumeMode::to_system_call : ResumeMode::run);
    }
    set_breakpoints(thread, trapped);
}

void Traps::set_breakpoints(const Thread& thread, ThreadState& trapped) {
    std::vector<Breakpoint> breakpoints = trapped.disarmed ? std::vector<Breakpoint>() : trapped.plan.breakpoints;
    if (trapped.runs_to_end) breakpoints.push_back({trapped.operation.end()});
    if (!trapped.plan.step && !breakpoints.empty())
        for (const Address entry : processes_.at(thread.process->pid).functions.entries())
            if (breakpoints.size() < DebugRegisters::count && std::ranges::count(breakpoints, Breakpoint{entry}) == 0)
                breakpoints.push_back({entry});
    if (!breakpoints.empty()) guardian_.record(thread.tid);
    trapped.debug_registers.set(thread.tid, breakpoints);
}

void Traps::start_step(Thread& thread, ThreadState& trapped, const Registers& registers) {
    trapped.ever_stepped = true;
    trapped.in_call = false;
    trapped.before = as_resumed(registers);
    trapped.operation = operation_at(*thread.process, trapped.before.pc());
    const bool calls_system = trapped.operation.kind == Kind::system_call;
    if (calls_system) processor_.unbind(thread.tid);

    const bool runs_to_end =
        trapped.operation.kind == Kind::repeated && arch::rounds_left(trapped.before) > most_rounds_stepped;
    const bool disarms = calls_system && call_endangers(*thread.process, trapped.before);
    const bool changes = runs_to_end || trapped.runs_to_end || disarms != trapped.disarmed;
    trapped.runs_to_end = runs_to_end;
    trapped.disarmed = disarms;
    if (changes) set_breakpoints(thread, trapped);
    // A system call is made without the step flag, since it may block the trap or start another program.
    tracer_.set_resume_mode(thread, runs_to_end    ? ResumeMode::run
                                    : calls_system ? ResumeMode::to_system_call
                                                   : ResumeMode::step);
}

void Traps::finish_step(Thread& thread, ThreadState& trapped, const Registers& after, bool emulated) {
    const Operation operation = trapped.operation;
    const Registers before = trapped.before;
    Step step{operation, before, after, 1, emulated};
    if (operation.kind == Kind::repeated)
        step.executions = arch::rounds_left(before) - arch::rounds_left(after) + (arch::rounds_left(after) == 0);
    start_step(thread, trapped, after);
    if (step.executions > 0) handler_.stepped(thread, step);
}

/// Only on the page where an instruction has just run, which is known to be executable.
void Traps::emulate_ahead(Thread& thread, ThreadState& trapped, Address last_run) {
    const auto on_page = [&](Address address) { return address / PAGE_SIZE == last_run / PAGE_SIZE; };
    std::optional<Registers> reached;
    for (int left = most_emulated; left > 0 && trapped.plan.step; --left) {
        if (!on_page(trapped.operation.address) || !on_page(trapped.operation.end() - 1)) break;
        const auto after = arch::emulate(trapped.operation, trapped.before);
        if (!after) break;
        reached = after;
        finish_step(thread, trapped, *reached, true);
    }
    if (reached) set_registers(thread.tid, *reached);
}

void Traps::enter_handler(Thread& thread, const Registers& registers) {
    const auto found = threads_.find(thread.tid);
    if (found == threads_.end()) return;
    ThreadState& trapped = found->second;
    if (trapped.operation.kind == Kind::restores_flags)
        clear_saved_step_flag(*thread.process, arch::flags_saved_for_handler(registers));
    if (trapped.plan.step && trapped.in_call)
        handler_.stepped(thread, {Operation(trapped.operation), trapped.before, trapped.before});
    if (!trapped.plan.step) return;
    trapped.mask.unblock(thread.tid);
    start_step(thread, trapped, registers);
    handler_.entered_handler(thread, registers);
}

bool Traps::is_ours(int tid, int code) const {
    const auto found = threads_.find(tid);
    if (found == threads_.end()) return false;
    return code == TRAP_HWBKPT ||
           (found->second.ever_stepped && (code == TRAP_TRACE || code == TRAP_BRKPT || code == handler_entry));
}

bool Traps::signalled(Thread& thread, int signal) {
    const auto found = threads_.find(thread.tid);
    if (found == threads_.end()) return false;
    ThreadState& trapped = found->second;
    const int code = signal == SIGTRAP ? signal_details(thread.tid).value_or(siginfo_t{}).si_code : 0;
    const bool ours = is_ours(thread.tid, code);
    const auto registers = ours || trapped.plan.step || trapped.disarmed ? get_registers(thread.tid) : std::nullopt;
    if (!registers) return ours;
    attempt(*thread.process, [&] {
        if (ours)
            take_trap(thread, trapped, code, *registers);
        else if (is_caught(thread.tid, signal))
            prepare_for_handler(thread, trapped, *registers);
    });
    return ours;
}

void Traps::prepare_for_handler(Thread& thread, ThreadState& trapped, const Registers& registers) {
    if (trapped.runs_to_end) finish_step(thread, trapped, registers);
    if (trapped.plan.step) return tracer_.set_resume_mode(thread, ResumeMode::step); // to see it start
    // The handler is watched, and the breakpoint that disarmed the thread fires again after it.
    if (!trapped.disarmed) return;
    trapped.disarmed = false;
    arch::rearm_breakpoint(thread.tid, registers);
    set_breakpoints(thread, trapped);
}

void Traps::take_trap(Thread& thread, ThreadState& trapped, int code, const Registers& registers) {
    const bool at_breakpoint = code == TRAP_HWBKPT;
    const auto fired = at_breakpoint || code == TRAP_TRACE
                           ? trapped.debug_registers.fired(thread.tid, registers, at_breakpoint)
                           : std::nullopt;
    const Address last_run = trapped.before.pc();
    const bool was_stepping = trapped.plan.step;
    // Also if the plan has changed since the step began.
    if (code == TRAP_TRACE && trapped.operation.kind == Kind::saves_flags && registers.pc() == trapped.operation.end())
        clear_saved_step_flag(*thread.process, arch::flags_saved_by_instruction(registers));
    if (code == handler_entry) return enter_handler(thread, registers);
    if (was_stepping || at_breakpoint) {
        const bool bound = processor_.trapped(thread.tid);
        if (bound && !was_stepping) tracer_.set_resume_mode(thread, ResumeMode::to_system_call);
    }
    // TRAP_BRKPT ends a system call that was stepped after all.
    if (was_stepping &&
        (code == TRAP_TRACE || trapped.runs_to_end || (code == TRAP_BRKPT && as_resumed(registers).pc() != last_run)))
        finish_step(thread, trapped, registers);
    if (fired && std::ranges::count(trapped.plan.breakpoints, *fired) > 0) handler_.hit(thread, registers, *fired);

    if (was_stepping && code == TRAP_TRACE) emulate_ahead(thread, trapped, last_run);
    if (at_breakpoint && !trapped.plan.step && !trapped.plan.breakpoints.empty() &&
        processes_.at(thread.process->pid).functions.endanger(*thread.process, registers)) {
        trapped.disarmed = true;
        set_breakpoints(thread, trapped);
        tracer_.set_resume_mode(thread, ResumeMode::to_system_call);
    }
}

void Traps::at_system_call(Thread& thread, const Registers& registers) {
    const auto found = threads_.find(thread.tid);
    if (found == threads_.end()) return;
    ThreadState& trapped = found->second;
    processor_.unbind(thread.tid);
    if (!trapped.plan.step && !trapped.disarmed) return tracer_.set_resume_mode(thread, ResumeMode::run);
    if (is_entering_call(thread.tid))
        trapped.in_call = true;
    else if (trapped.in_call && !restarts_call(registers))
        attempt(*thread.process, [&] { leave_call(thread, trapped, registers); });
}

void Traps::leave_call(Thread& thread, ThreadState& trapped, const Registers& registers) {
    const bool fallback_lost =
        trapped.disarmed && (registers.system_call().number == SYS_rt_sigaction || !is_caught(thread.tid, SIGTRAP));
    trapped.in_call = false;
    trapped.mask.unblock(thread.tid);
    if (trapped.plan.step) {
        finish_step(thread, trapped, registers);
    } else {
        trapped.disarmed = false;
        if (!fallback_lost) follow(thread, registers, trapped.plan);
    }
    if (!fallback_lost || !is_active(*thread.process)) return;
    follow(thread, registers, {});
    request_fallback(*thread.process);
}

bool Traps::is_writing(const Thread& thread, Address begin, std::size_t size) const {
    const auto found = threads_.find(thread.tid);
    return found != threads_.end() && found->second.plan.step &&
           found->second.operation.writes(found->second.before, begin, size);
}

void Traps::thread_ending(Thread& thread, Ending ending) {
    processor_.unbind(thread.tid);
    guardian_.forget(thread.tid);
    const auto found = threads_.find(thread.tid);
    if (found == threads_.end()) return;
    if (const ThreadState last = found->second; last.plan.step && last.in_call && ending != Ending::detach)
        handler_.stepped(thread, {last.operation, last.before, last.before}); // a call that never returns
    threads_.erase(thread.tid);
}

} // namespace pleat
