#include "platforms/linux/watching/watch.hpp"

#include "platforms/arch/value_check.hpp"
#include "platforms/linux/probes/clean_up.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/runtimes/libc/libc.hpp"

namespace pleat {
namespace {

/// When hits are only counted, the first hit at each of this many places in the code is still reported.
constexpr std::size_t most_reports = 10;

constexpr int longest_allocation = 200; ///< in instructions

std::vector<std::uint8_t> value_at(const Process& process, Address address, std::vector<std::uint8_t> if_unmapped) {
    process.read(address, if_unmapped);
    return if_unmapped;
}

std::vector<std::uint8_t> low_bytes(std::uint64_t word, std::size_t size) {
    const auto bytes = bytes_of(word).first(size);
    return {bytes.begin(), bytes.end()};
}

bool in_loader(const Process& process, Address address) {
    const LoadedModule* const loaded = process.space.module_at(address);
    return loaded && !loaded->executable && libc::is_loader(*loaded->module);
}

/// The other threads that stand just after a write of their own, which we have yet to hear of.
std::vector<std::pair<int, Operation>> find_other_writers(const Thread& thread, Address address, std::size_t size) {
    std::vector<std::pair<int, Operation>> other_writers;
    for (const auto& [tid, other] : thread.process->threads) {
        const auto signal = tid != thread.tid ? signal_details(tid) : std::nullopt;
        if (!signal || signal->si_signo != SIGTRAP || signal->si_code != TRAP_HWBKPT) continue;
        const Registers registers = get_registers(tid).value_or(Registers{});
        if (const Operation writer = find_last_writer(*thread.process, registers, address, size);
            writer.writes(registers, address, size))
            other_writers.emplace_back(tid, writer);
    }
    return other_writers;
}

} // namespace

Watch::Watch(EventLoop& loop, Tracer& tracer, Sink& sink, RunAtCalls run_at_calls, WatchSettings settings)
    : Inspector(loop, tracer, sink), settings_(std::move(settings)), run_at_calls_(std::move(run_at_calls)) {}

void Watch::collect() {
    if (steps_ > 0) sink_.add(metric::instructions, {}, steps_, partial);
    steps_ = 0;
}

void Watch::process_ready(Process& process, const Process* parent) {
    Watched& watched = processes_[process.pid];
    watched = parent ? processes_.at(parent->pid) : Watched{};
    if (parent) return watched.allocation.reset();
    if (process.attached) return search(process, nullptr);
    // By then its libraries are there, and the loader has given their variables their first values.
    if (const LoadedModule* const executable = process.space.executable())
        watched.next_search = Breakpoint{executable->bias + executable->module->entry_point()};
}

void Watch::search(Process& process, Thread* finder) {
    Watched& watched = processes_.at(process.pid);
    watched.next_search.reset();
    try {
        const Variable variable = Variable::find(process, settings_.variable);
        watched.target = {variable, Condition(settings_.condition, variable.element), method_for(variable)};
    } catch (const UnknownVariable& unknown) {
        if (process.attached || (process.adopted && unknown.misspelt)) throw;
        if (process.adopted)
            announce_wait(fmt::format("{} has no {}; waiting for it in a library or a child", process_name(process.pid),
                                      settings_.variable));
        if (why_not_found_.empty() || unknown.misspelt) why_not_found_ = unknown.what();
        watched.next_search = loader_breakpoint(process);
        return;
    } catch (const NullPointer& null) {
        announce_wait(fmt::format("{} so far; waiting for that to change", null.what()));
        why_not_found_ = fmt::format("{} could not be watched: {}", settings_.variable, null.what());
        watched.next_search = arch::breakpoints_covering(null.address, sizeof(Address)).front();
        watched.awaits_array = null.in_descriptor;
        if (finder) traps_.replan(process);
        return;
    } catch (const Error&) {
        if (!process.adopted && !process.attached)
            why_not_found_ = fmt::format("{} could not be watched", settings_.variable);
        throw;
    }
    ever_found_ = true;
    sink_.add(metric::watch_hits, {process.task}, 0);
    if (watched.target->method == Method::calls)
        soon(process, finder, [this](Process& found) { put_in_checks(found); });
    else if (finder)
        traps_.replan(process);
}

void Watch::announce_wait(const std::string& notice) {
    if (notice == last_wait_) return;
    last_wait_ = notice;
    sink_.notice(notice);
}

/// For a thread that has hit `next_search`.
void Watch::search_again(Thread& thread) {
    Process& process = *thread.process;
    Watched& watched = processes_.at(process.pid);
    if (const Breakpoint pointer = *watched.next_search; pointer.size > 0) {
        const Address target = process.read_word(pointer.address).value_or(0);
        if (target != 0 && watched.awaits_array) watched.allocation = {thread.tid, target, longest_allocation};
        if (target == 0 || watched.awaits_array) return;
    }
    tracer_.refresh_modules(process);
    std::vector<Address> modules;
    for (const LoadedModule& loaded : process.space.modules()) modules.push_back(loaded.begin);
    const bool modules_changed = modules != watched.searched;
    watched.searched = std::move(modules);
    if (modules_changed || watched.next_search->size > 0) search(process, &thread);
}

void Watch::follow_allocation(Thread& thread, const Step& step) {
    using enum Operation::Kind;
    std::optional<Allocation>& allocation = processes_.at(thread.process->pid).allocation;
    --allocation->steps_left;
    if (allocation->steps_left > 0 && step.operation.kind != call && step.operation.kind != ret &&
        !traps_.is_writing(thread, allocation->elements, PAGE_SIZE))
        return;
    allocation.reset();
    search(*thread.process, &thread);
    traps_.follow(thread, step.after, plan_for(thread, step.after));
}

Watch::Method Watch::method_for(const Variable& variable) {
    const bool fits = arch::breakpoints_covering(variable.address, variable.size).size() <= DebugRegisters::count;
    if (settings_.by == "steps") return Method::steps;
    if (settings_.by == "hardware" && fits) return Method::hardware;
    if (variable.per_thread)
        fail("{} is thread-local, which --by calls cannot watch; {}use --by steps", variable.name,
             fits ? "leave out --by, or " : "name an element, or ");
    if (settings_.by == "hardware")
        sink_.notice(
            fmt::format("{} is too wide for the debug registers ({} bytes, and they cover at most {}), so it is "
                        "watched --by calls. To learn the very instruction, name an element or use --by steps",
                        variable.name, variable.size, DebugRegisters::count * sizeof(Address)));
    return Method::calls;
}

void Watch::put_in_checks(Process& process) {
    const int pid = process.pid;
    traps_.with_remote_syscalls(pid, [&](RemoteSyscalls& remote, Process& stopped) {
        Watched& watched = processes_.at(pid);
        if (!watched.target) return;
        watched.check.emplace(remote, stopped, watched.target->variable, watched.target->condition);
        traps_.replan_stopped(stopped);
    });
    if (!tracer_.find(pid) || !processes_.at(pid).target) return;
    if (!detach_observer_) detach_observer_.emplace(*this);
    const Address address = processes_.at(pid).target->variable.address;
    const arch::Code code = processes_.at(pid).check->code();
    // A library's routines are the user's own if it has the variable, or debug information in the file itself.
    for (const LoadedModule& loaded : std::vector(process.space.modules())) {
        const bool holds_variable = address >= loaded.begin && address < loaded.end;
        if (!tracer_.find(pid) || !(loaded.executable || holds_variable || loaded.module->has_section(".debug_info")))
            continue;
        if (const std::size_t missed = run_at_calls_(process, *loaded.module, code))
            sink_.notice(
                fmt::format("{} routines of {} cannot be checked; their callers are", missed, loaded.module->name()));
    }
}

Watch::DetachObserver::DetachObserver(Watch& owner) : watch(owner) { watch.tracer_.observe(*this); }

void Watch::DetachObserver::detaching(Process& process) {
    const int pid = process.pid;
    const std::optional<CallCheck> check = watch.processes_.at(pid).check;
    try {
        if (check && !process.shares_memory && clean_up(watch.tracer_, [pid] { return std::vector{pid}; }))
            watch.traps_.with_remote_syscalls(pid, [&](RemoteSyscalls& remote, Process&) { check->remove(remote); });
    } catch (const Error&) {
        // The probes could not all be removed, and the user has been told that their memory stays.
    }
}

TrapPlan Watch::plan_for(Thread& thread, const Registers& registers) {
    const Process& process = *thread.process;
    Watched& watched = processes_.at(process.pid);
    if (watched.allocation) return {.step = watched.allocation->tid == thread.tid};
    if (watched.next_search) return {.breakpoints = {*watched.next_search}};
    if (!watched.target) return {};
    Target& target = *watched.target;
    const Variable& variable = target.variable;
    if (variable.per_thread && registers.thread_pointer() == 0) { // as a static program starts
        const LoadedModule* const executable = process.space.executable();
        const auto main = executable ? executable->module->symbol("main") : std::nullopt;
        return main ? TrapPlan{.breakpoints = {{executable->bias + *main}}} : TrapPlan{};
    }
    const Address address = variable.address + (variable.per_thread ? registers.thread_pointer() : 0);
    Instance& instance = target.instance_of(thread);
    if (instance.address != address)
        instance = {address, value_at(process, address, std::vector<std::uint8_t>(variable.size))};

    if (watched.check) return {.breakpoints = {watched.check->trigger()}};
    if (target.method == Method::hardware) return {.breakpoints = arch::breakpoints_covering(address, variable.size)};
    return {.step = target.method == Method::steps};
}

std::optional<Catch> Watch::compare(Target& target, const Thread& thread, const std::vector<std::uint8_t>& value) {
    const std::vector<std::uint8_t> old = std::exchange(target.instance_of(thread).value, value);
    const ValueType& type = target.variable.element;
    for (std::size_t at = 0; at + type.size <= old.size(); at += type.size)
        if (target.condition.holds(&old[at], &value[at]))
            return Catch{target.variable.name_of_element(at), type.text(&old[at]), type.text(&value[at])};
    return std::nullopt;
}

void Watch::hit(Thread& thread, const Registers& registers, Breakpoint breakpoint) {
    Watched& watched = processes_.at(thread.process->pid);
    if (watched.target && watched.check && breakpoint == watched.check->trigger())
        return hit_check(thread, *watched.target, *watched.check, registers);
    if (watched.target && watched.target->method == Method::hardware && breakpoint.size > 0)
        return hit_variable(thread, *watched.target, registers);
    if (breakpoint == watched.next_search && !watched.allocation) search_again(thread);
    traps_.follow(thread, registers, plan_for(thread, registers));
}

void Watch::hit_variable(Thread& thread, Target& target, const Registers& registers) {
    Process& process = *thread.process;
    Instance& instance = target.instance_of(thread);
    const std::vector<std::uint8_t> value = value_at(process, instance.address, instance.value);
    note_write(thread, instance, value != instance.value, registers.pc() - 1);
    auto caught = compare(target, thread, value);
    if (!caught) return;
    unwinder_.module_at(process, registers.pc());
    if (settings_.then == "count" && reported_places_.contains(registers.pc()))
        return count(thread, registers.pc() - 1);
    caught->writer = find_last_writer(process, registers, instance.address, target.variable.size);
    caught->other_writers = find_other_writers(thread, instance.address, target.variable.size);
    caught->registers = registers;
    report(thread, std::move(*caught));
}

void Watch::stepped(Thread& thread, const Step& step) {
    Process& process = *thread.process;
    Watched& watched = processes_.at(process.pid);
    if (watched.allocation) return follow_allocation(thread, step);
    if (!watched.target) return;
    ++steps_;
    if (step.emulated) return;
    Instance& instance = watched.target->instance_of(thread);
    const std::vector<std::uint8_t> value = value_at(process, instance.address, instance.value);
    const bool wrote = step.operation.writes(step.before, instance.address, value.size());
    if (wrote) note_write(thread, instance, value != instance.value, step.operation.address);
    if (value == instance.value) return;
    const auto is_writing = [&](const auto& other) {
        return other.first != thread.tid && traps_.is_writing(other.second, instance.address, value.size());
    };
    if (!wrote && !watched.target->variable.per_thread && std::ranges::any_of(process.threads, is_writing))
        return; // that thread's own step will report the change
    auto caught = compare(*watched.target, thread, value);
    if (!caught) return;
    if (wrote || step.operation.kind == Operation::Kind::system_call) caught->writer = step.operation;
    caught->moment = watched.target->variable.per_thread
                         ? "from outside the thread, while it was here"
                         : "by the kernel or another process, while the thread was here";
    caught->registers = step.after;
    report(thread, std::move(*caught));
}

void Watch::hit_check(Thread& thread, Target& target, const CallCheck& check, const Registers& registers) {
    const Process& process = *thread.process;
    Instance& instance = target.instance_of(thread);
    const std::size_t size = target.variable.size;
    const arch::ValueChange change = arch::change_at_trigger(registers);
    if (check.passes_values()) instance.value = low_bytes(change.old_value, size);
    auto caught = compare(target, thread,
                          check.passes_values() ? low_bytes(change.new_value, size)
                                                : value_at(process, instance.address, instance.value));
    if (!caught) return;
    caught->registers = CallCheck::programs_registers(process, registers);
    report(thread, std::move(*caught));
}

void Watch::report(Thread& thread, Catch caught) {
    Process& process = *thread.process;
    const Address pc = caught.registers.pc();
    if (in_loader(process, pc)) return; // a library that has just been loaded is getting its first values
    caught.traceback = unwinder_.unwind(process, KnownRegisters(caught.registers)).positions;
    if (caught.writer) {
        caught.traceback.front() = caught.writer->address;
    } else if (caught.moment.empty()) {
        const LoadedModule* const loaded = process.space.module_at(pc);
        const Function* const routine = loaded ? loaded->function_at(pc) : nullptr;
        const bool at_entry = routine && loaded->bias + routine->address == pc && caught.traceback.size() > 1;
        if (at_entry) caught.traceback.erase(caught.traceback.begin());
        const std::string place = source_place(process, caught.traceback.front());
        caught.moment = at_entry ? fmt::format("since the last check, before the call of {} by {}",
                                               loaded->module->procedure_name(*routine), place)
                                 : fmt::format("since the last check, before the exit of {}", place);
    }

    if (settings_.then == "count") {
        count(thread, caught.traceback.front());
        if (reported_places_.insert(pc).second && reported_places_.size() <= most_reports)
            sink_.notice(catch_report(thread, caught));
        return;
    }
    sink_.notice(catch_report(thread, caught));
    count(thread, caught.traceback.front());
    processes_.at(process.pid).target.reset();
    if (const auto registers = get_registers(thread.tid)) traps_.follow(thread, *registers, {});
    if (settings_.then == "end") {
        kill(process.pid, SIGKILL);
        return sink_.notice(fmt::format("ended process {}; --then stop would leave it for a debugger", process.pid));
    }
    if (settings_.then == "stop") {
        to_stop_.insert(thread.tid);
        sink_.notice(fmt::format(
            "process {0} is left stopped: gdb -p {0} looks at it, and kill -CONT {0} lets it go on", process.pid));
    }
    // With --then stop the thread is held where it is. Otherwise it runs on, and so leaves any probe that it is in.
    soon(process, settings_.then == "stop" ? &thread : nullptr,
         [this](const Process& done) { tracer_.detach(done.pid); });
}

/// If a write seems to change nothing and follows another thread's, its value may have been read at that one's trap.
/// The count is then marked partial.
void Watch::note_write(const Thread& thread, Instance& instance, bool changed, Address position) {
    const int former = std::exchange(instance.last_writer, thread.tid);
    if (!changed && former != thread.tid && former != 0 && settings_.then == "count")
        count(thread, position, 0, partial);
}

void Watch::count(const Thread& thread, Address position, std::int64_t hits, Marks marks) {
    const auto add = [&](ProcedureId place) { sink_.add(metric::watch_hits, {thread.task, place}, hits, marks); };
    add(any_procedure);
    const LoadedModule* const loaded = thread.process->space.module_at(position);
    if (const Function* function = loaded ? loaded->function_at(position) : nullptr) {
        add(sink_.resources().procedure(loaded->procedure_path(*function)));
        if (!loaded->executable) add(sink_.resources().procedure({loaded->module->name()}));
    }
}

void Watch::thread_ending(Thread& thread, Ending ending) {
    if (const auto found = processes_.find(thread.process->pid); found != processes_.end() && found->second.target)
        found->second.target->instances.erase(thread.tid);
    // It is let go next, and takes the signal before it runs any code.
    if (to_stop_.erase(thread.tid) > 0 && ending == Ending::detach) tgkill(thread.process->pid, thread.tid, SIGSTOP);
}

void Watch::process_ending(Process& process, Ending ending) {
    processes_.erase(process.pid);
    if (processes_.empty() && ending != Ending::exec && !ever_found_ && !why_not_found_.empty()) refuse(why_not_found_);
}

} // namespace pleat
