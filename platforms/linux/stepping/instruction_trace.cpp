#include "platforms/linux/stepping/instruction_trace.hpp"

#include "common/error.hpp"
#include "common/fiber.hpp"
#include "common/files.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"
#include "platforms/elf/missing_function.hpp"

#include <sys/syscall.h>

namespace pleat {
namespace {

using Kind = Operation::Kind;

constexpr std::string_view marks_symbol = "pleat_trace_marks_";
constexpr std::uint8_t mark_size = 4;
/// A burst takes under a millisecond.
constexpr int burst_steps = 40;
constexpr Nanos burst_interval = 31 * millisecond;
constexpr int looks_spacing = 20;
constexpr Address deepest_handler_stack = 1 << 20;
constexpr std::size_t most_names_kept = 100'000;
constexpr std::size_t listing_batch = 1 << 16;

bool is_sampled(const TraceSettings& settings) { return settings.by == "samples"; }

Marks marks_of(const TraceSettings& settings) {
    if (is_sampled(settings)) return estimated | partial;
    return settings.mode == "flow" ? partial : 0;
}

bool changed_flow(const Step& step) {
    const Kind kind = step.operation.kind;
    return kind == Kind::call || kind == Kind::ret ||
           (kind == Kind::transfer && step.after.pc() != step.operation.end());
}

} // namespace

InstructionTrace::InstructionTrace(EventLoop& loop, Tracer& tracer, Sink& sink, TraceSettings settings)
    : Inspector(loop, tracer, sink), settings_(std::move(settings)), tally_(sink, marks_of(settings_)),
      burst_timer_(loop) {
    for (std::size_t at = 0, end = 0; (end = settings_.routines.find('\n', at)) != std::string::npos; at = end + 1)
        listed_routines_.push_back(settings_.routines.substr(at, end - at));
    if (is_sampled(settings_)) start_bursts();
}

void InstructionTrace::enable(const Request& request) {
    if (request.function.empty() || request.metric != metric::procedure_calls) return;
    naming_requests_[request.id] = request;
    for (Process* const process : tracer_.processes())
        if (scopes_.contains(process->pid)) search_modules(*process);
}

void InstructionTrace::disable(const Request& request) { naming_requests_.erase(request.id); }

void InstructionTrace::process_ready(Process& process, const Process* parent) {
    using enum Scope::Kind;
    Scope& scope = scopes_[process.pid];
    scope = parent ? scopes_.at(parent->pid) : Scope{};
    sink_.add(metric::instructions, {process.task}, 0, marks_of(settings_));
    if (parent) return;
    const LoadedModule* const executable = process.space.executable();
    if (is_sampled(settings_)) {
        scope.kind = bursts;
    } else if (!settings_.function.empty()) {
        scope.kind = function;
    } else if (const auto words = executable ? executable->module->symbol(marks_symbol) : std::nullopt) {
        scope = {marks, {}, executable->bias + *words};
    }
    search_modules(process);
    if (scope.kind != function || function_found_) return;
    if (executable && procedures_seen_.size() < most_names_kept)
        std::ranges::copy(executable->module->procedure_names(), std::back_inserter(procedures_seen_));
    const Yielding while_process_is_held(false);
    if (executable) why_missing_ = why_missing(*executable->module, settings_.function);
    if (process.attached) fail("there is no function \"{}\". {}", settings_.function, hint_for_function());
}

/// For the function to trace, and for those that requests name.
void InstructionTrace::search_modules(Process& process) {
    Scope& scope = scopes_.at(process.pid);
    scope.entries.clear();
    for (const LoadedModule& loaded : process.space.modules()) {
        for (const auto& [id, request] : naming_requests_) {
            for (const Function* function : loaded.module->find(request.function)) {
                const ProcedureId procedure = sink_.resources().procedure(loaded.procedure_path(*function));
                sink_.resources().resolved(id, procedure);
                if (scope.kind != Scope::Kind::bursts) sink_.add(request.metric, {process.task, procedure}, 0);
            }
        }
        if (scope.kind != Scope::Kind::function) continue;
        for (const Function* function : loaded.module->find(settings_.function))
            if (function->role == Function::Role::entry) scope.entries.push_back(loaded.bias + function->address);
    }
    function_found_ |= !scope.entries.empty();
    if (scope.entries.size() > DebugRegisters::count)
        sink_.notice(fmt::format("{} has {} entry points, and the processor can wait for {}: the rest of the program "
                                 "is stepped too, but not counted",
                                 settings_.function, scope.entries.size(), DebugRegisters::count));
}

TrapPlan InstructionTrace::plan_for(Thread& thread, const Registers&) {
    const Scope& scope = scopes_.at(thread.process->pid);
    Traced& traced = threads_[thread.tid];
    traced.inside |= scope.kind == Scope::Kind::everything;
    TrapPlan plan{traced.inside || scope.entries.size() > DebugRegisters::count};
    if (scope.kind == Scope::Kind::marks)
        plan.breakpoints = {{scope.marks + (traced.inside ? mark_size : 0), mark_size}};
    if (scope.kind != Scope::Kind::function || plan.step) return plan;
    for (const Address entry : scope.entries) plan.breakpoints.push_back({entry});
    if (const auto loader = loader_breakpoint(*thread.process);
        loader && plan.breakpoints.size() < DebugRegisters::count)
        plan.breakpoints.push_back(*loader);
    return plan;
}

void InstructionTrace::hit(Thread& thread, const Registers& registers, Breakpoint breakpoint) {
    Process& process = *thread.process;
    const Scope& scope = scopes_.at(process.pid);
    if (scope.kind == Scope::Kind::marks) {
        threads_[thread.tid].inside = breakpoint.address == scope.marks;
    } else if (std::ranges::binary_search(scope.entries, breakpoint.address)) {
        arrive(thread, registers, any_procedure);
    } else {
        tracer_.refresh_modules(process);
        const std::vector<Address> former = scope.entries;
        search_modules(process);
        if (scope.entries != former) traps_.replan(process);
    }
    traps_.follow(thread, registers, plan_for(thread, registers));
}

InstructionTally::Routine InstructionTrace::routine_at(Process& process, Address address) {
    if (!process.space.module_at(address) && unwinder_.module_at(process, address)) search_modules(process);
    return tally_.routine_at(process.space.module_at(address), address);
}

void InstructionTrace::stepped(Thread& thread, const Step& step) {
    Traced& traced = threads_[thread.tid];
    if (traced.inside) count(thread, traced, step);
    if (traced.inside && has_left(traced, scopes_.at(thread.process->pid), step)) {
        traced.inside = false;
        return traps_.follow(thread, step.after, plan_for(thread, step.after));
    }
    const Kind kind = step.operation.kind;
    // Another library may come to lie where this one did.
    if (kind == Kind::system_call && step.before.next_system_call().number == SYS_munmap &&
        thread.process->space.module_at(step.before.next_system_call().arguments[0])) {
        tracer_.refresh_modules(*thread.process);
        search_modules(*thread.process);
    }
    // A jump to a routine's own start is a loop, and a return goes on with what was begun.
    if (kind == Kind::ret || kind == Kind::system_call || step.after.pc() == step.before.pc()) return;
    arrive(thread, step.after,
           kind == Kind::call ? any_procedure : routine_at(*thread.process, step.operation.address).procedure);
}

void InstructionTrace::count(Thread& thread, Traced& traced, const Step& step) {
    const auto routine = routine_at(*thread.process, step.operation.address);
    if (!routine.stub || traced.caller.procedure == any_procedure) traced.caller = routine;
    if (settings_.mode == "flow" && !changed_flow(step)) return;
    const std::uint64_t executions = is_sampled(settings_) ? 1 : step.executions;
    tally_.count(thread, traced.caller, step.operation, executions);
    if (settings_.registers) list(thread, step);
}

bool InstructionTrace::has_left(Traced& traced, const Scope& scope, const Step& step) {
    if (scope.kind == Scope::Kind::bursts) {
        --traced.burst_left;
        return traced.burst_left <= 0 || step.operation.kind == Kind::system_call;
    }
    if (scope.kind != Scope::Kind::function) return false;
    if (traced.handler_stack - step.after.sp() < deepest_handler_stack) return false;
    traced.handler_stack = 0;
    return step.after.sp() > traced.frame;
}

void InstructionTrace::entered_handler(Thread& thread, const Registers& registers) {
    Traced& traced = threads_[thread.tid];
    // The handler's return pops its return address before sigreturn restores the stack pointer.
    if (traced.inside && registers.sp() > traced.frame)
        traced.handler_stack = std::max<Address>(traced.handler_stack, registers.sp() + arch::pushed_by_call);
    arrive(thread, registers, any_procedure);
}

void InstructionTrace::arrive(Thread& thread, const Registers& registers, ProcedureId from) {
    const auto routine = routine_at(*thread.process, registers.pc());
    if (!routine.starts_here || routine.procedure == from || is_sampled(settings_)) return;
    Traced& traced = threads_[thread.tid];
    if (!traced.inside && std::ranges::binary_search(scopes_.at(thread.process->pid).entries, registers.pc()))
        traced = {.inside = true, .frame = registers.sp()};
    if (traced.inside) tally_.count_call(thread, routine);
}

void InstructionTrace::list(const Thread& thread, const Step& step) {
    const Process& process = *thread.process;
    if (!settings_.routines.empty()) {
        const LoadedModule* const loaded = process.space.module_at(step.operation.address);
        const Function* const function = loaded ? loaded->function_at(step.operation.address) : nullptr;
        if (!function || std::ranges::none_of(listed_routines_, [&](const std::string& pattern) {
                return std::ranges::binary_search(loaded->module->find(pattern), function);
            }))
            return;
    }
    if (registers_wanted_) {
        registers_wanted_ = false;
        tally_.show_registers(process, step.before);
    }
    listing_ += fmt::format("{} {:<24} {:<40}", thread.tid, printable(place_name(process, step.operation.address)),
                            step.operation.text());
    for (const auto& [name, value] : step.before.named()) listing_ += fmt::format(" {}={:x}", name, value);
    listing_ += '\n';
    if (listing_.size() > listing_batch) print_listing();
}

void InstructionTrace::print_listing() {
    const std::string text = std::exchange(listing_, {});
    write_all(STDERR_FILENO, text);
}

void InstructionTrace::start_bursts() {
    const Nanos start = now();
    for (Process* const process : tracer_.processes()) {
        for (auto& [tid, thread] : process->threads) {
            if (!threads_.contains(tid) || !status_field(proc_text(tid, "status"), "State").starts_with('R')) continue;
            tracer_.interrupt(thread, [this](Thread& stopped, const Registers& registers) {
                if (!traps_.is_active(*stopped.process)) return;
                threads_[stopped.tid] = {.inside = true, .burst_left = burst_steps};
                traps_.follow(stopped, registers, plan_for(stopped, registers));
            });
        }
    }
    // Looking through a crowd of threads takes time, and is then done less often.
    burst_timer_.at(now() + std::max(burst_interval, (now() - start) * looks_spacing), [this] { start_bursts(); });
}

void InstructionTrace::collect() {
    print_listing();
    registers_wanted_ = true;
    tally_.flush();
}

void InstructionTrace::thread_ending(Thread& thread, Ending) { threads_.erase(thread.tid); }

void InstructionTrace::process_ending(Process& process, Ending ending) {
    scopes_.erase(process.pid);
    if (scopes_.empty() && ending != Ending::exec && !settings_.function.empty() && !function_found_ &&
        !process.attached)
        refuse(fmt::format("no function \"{}\" ever turned up. {}", settings_.function, hint_for_function()));
}

std::string InstructionTrace::hint_for_function() const {
    return std::string(trimmed(did_you_mean(settings_.function, procedures_seen_) + ' ' + why_missing_));
}

} // namespace pleat
