#include "common/error.hpp"
#include "platforms/linux/tracing/blocking_calls.hpp"
#include "platforms/linux/tracing/interrupted_call.hpp"
#include "platforms/linux/tracing/privileged_exec.hpp"
#include "platforms/linux/tracing/tracer_state.hpp"
#include "platforms/linux/tracing/waits.hpp"

#include <sched.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

using Kind = Stop::Kind;

/// Then the event loop gets a turn, so that a flood of signals does not hold up the ticks.
constexpr Nanos longest_turn = millisecond;
/// To find any stop the kernel walks all the tracees, and to ask each by its id costs more still. So beyond a crowd
/// these searches and sweeps are kept apart, by so much for each tracee.
constexpr std::size_t crowd = 200;
constexpr Nanos search_spacing = 200, sweep_spacing = 5 * microsecond;
constexpr Nanos first_stop_timeout = 5 * second;
/// The creator's, the first and the last of the new thread or process, and the report of its end.
constexpr int stops_for_clone = 4;
/// If one thread is woken for such a signal and another takes it, the first one's call ends early without a stop. That
/// is likely only in a stream of them, so a few in a row are enough to pause the tracing. tracer_children.cpp guards
/// SIGCHLD.
constexpr int stops_for_ignored_signal = 100;

bool is_trap(const Stop& stop) { return stop.kind == Kind::trap || stop.kind == Kind::group_stop; }

/// The flags of the call in which a thread has just made a thread or process.
std::uint64_t clone_flags(const Process& process, const Registers& registers) {
    if (!registers.is_64_bit()) return arch::clone_flags_in_32_bit(registers);
    const SystemCall call = registers.system_call();
    switch (call.number) {
    case SYS_vfork: return CLONE_VM | CLONE_VFORK;
    case SYS_clone: return call.arguments[0];
    case SYS_clone3: return process.read_word(call.arguments[0]).value_or(0);
    default: return 0;
    }
}

SignalSet ignored_signals(std::string_view status) {
    constexpr SignalSet by_default =
        signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
    return signal_set(status, "SigIgn") | (by_default & ~signal_set(status, "SigCgt"));
}

/// Sets a variable for as long as it lives.
class ScopedValue {
public:
    ScopedValue(int& variable, int value) : variable_(variable), former_(std::exchange(variable, value)) {}
    ~ScopedValue() { variable_ = former_; }
    ScopedValue(const ScopedValue&) = delete;

private:
    int& variable_;
    int former_;
};

} // namespace

Tracer::State::State(Tracer& tracer, EventLoop& loop, Sink& sink, ModuleCache& modules)
    : tracer(tracer), sink(sink), modules(modules), sigchld(watch_for_stops()),
      sigchld_watch(loop, sigchld.get(), [this] { handle_sigchld(read_sigchld(sigchld)); }), look_timer(loop),
      unannounced_timer(loop), retry_timer(loop), poll_timer(loop) {}

/// Several stops can share one SIGCHLD, so `tid` is only a hint.
void Tracer::State::handle_sigchld(int tid) {
    if (tracees.size() < crowd) return handle_all_stops();
    for (const int likely : {tid, last_creator})
        if (const auto stop = likely > 0 ? peek_stop(likely) : std::nullopt) handle(*stop);
    look_soon();
}

void Tracer::State::look_soon() {
    look_timer.at(last_search + search_spacing * std::ssize(tracees), [this] { handle_all_stops(); });
}

void Tracer::State::handle_all_stops() {
    const Nanos end = now() + longest_turn;
    std::optional<Stop> stop = peek_stop(any_tracee);
    while (stop) {
        handle(*stop);
        if (now() >= end) break;
        stop = peek_stop(any_tracee);
    }
    // The kernel reports in a fixed order, in which one busy thread could shut out all that come after it.
    if (stop && now() > last_sweep + sweep_spacing * std::ssize(tracees)) {
        std::vector<int> ids;
        for (const auto& [tid, tracee] : tracees) ids.push_back(tid);
        for (const int tid : ids)
            if (const auto waiting = peek_stop(tid)) handle(*waiting);
        last_sweep = now();
    }
    last_search = now();
    if (stop) look_soon();
}

void Tracer::State::handle(const Stop& stop) {
    const ScopedValue handling(current_tid, stop.tid);
    // A thread that exec has given the first one's id takes no request until this report is collected.
    if (stop.kind == Kind::exec) collect_stop(stop.tid);
    if (stop.kind == Kind::exec && processes.contains(stop.tid)) return handle_exec(stop.tid);
    const auto found = tracees.find(stop.tid);
    if (found == tracees.end()) return handle_unknown_task(stop);
    if (stop.kind == Kind::ended || stop.kind == Kind::exiting) {
        remove_thread(stop.tid, stop.kind == Kind::ended ? stop.number : event_message(stop.tid));
        return handle_unknown_task(stop);
    }

    Tracee& tracee = found->second;
    auto registers = get_registers(stop.tid);
    if (!registers) return; // killed; it stops again on its way out
    const bool was_interrupted = !tracee.on_stop.empty();
    for (const auto& stopped : std::exchange(tracee.on_stop, {})) stopped(*tracee.thread, *registers);
    int signal = stop.kind == Kind::signal ? stop.number : 0;
    try {
        if (stop.kind == Kind::system_call) handle_system_call(tracee, *registers, was_interrupted);
        if (stop.kind == Kind::clone) handle_clone(tracee);
        if (stop.kind == Kind::signal) signal = handle_signal(tracee, *registers, stop);
        if (is_trap(stop)) {
            tracee.in_group_stop = stop.kind == Kind::group_stop;
            const std::optional<Nanos> began = std::exchange(tracee.wait_began, std::nullopt);
            const bool needs_repair = may_need_repair(*tracee.thread->process, *registers);
            if (needs_repair && tracee.in_group_stop)
                leave_interrupted(*tracee.thread, *registers);
            else if (needs_repair)
                repair_call(tracer, *tracee.thread, began ? *began : wait_began(*tracee.thread));
        }
    } catch (const Error&) {
        // It has been killed.
    }
    resume_after(tracee, stop, signal);
}

void Tracer::State::handle_system_call(Tracee& tracee, Registers& registers, bool was_interrupted) {
    Thread& thread = *tracee.thread;
    const bool is_entering = registers.result() == -ENOSYS;
    if (!is_entering) tracee.restore_mask();
    if (tracee.resume_mode == ResumeMode::to_system_call)
        for (ProcessObserver* const observer : observers) observer->at_system_call(thread, registers);
    // This stop has cancelled the trap that may have cut the call short.
    if ((was_interrupted || registers.result() == -EINTR) && may_need_repair(*thread.process, registers)) {
        tracee.wait_began = wait_began(thread);
        if (restart_after_eintr(registers)) set_registers(thread.tid, registers);
    }
}

/// Returns the signal that the thread is to take, if any.
int Tracer::State::handle_signal(Tracee& tracee, Registers& registers, const Stop& stop) {
    Thread& thread = *tracee.thread;
    const bool measured = tracee.traced->measured;
    // It is raised on the way back to the program, and has interrupted nothing.
    if (const auto details = timer_signal(stop)) {
        if (measured)
            for (ProcessObserver* const observer : observers) observer->timer_expired(thread, registers, *details);
        return 0;
    }
    const auto withholds = [&](ProcessObserver* observer) { return observer->signalled(thread, stop.number); };
    if (measured && std::ranges::any_of(observers, withholds)) return 0;
    if (stop.number == SIGCHLD && !polled.empty()) note_end_of_child(thread);
    count_stops(tracee, 1);
    tracee.restore_mask();
    if (!may_need_repair(*thread.process, registers)) return stop.number;

    const std::string status = proc_text(thread.tid, "status");
    const SignalSet ignored = ignored_signals(status);
    const bool is_ignored = ignored & signal_bit(stop.number);
    if (is_ignored && stop.number != SIGCHLD && thread.process->threads.size() > 1)
        count_stops(tracee, stops_for_ignored_signal);
    if (in_signal_set(status, "SigCgt", stop.number)) {
        undo_repair(thread, registers);
        return stop.number;
    }
    if (!is_ignored) return stop.number; // it is about to stop or end
    // An ignored signal interrupts a call only because the thread is traced, so restart the call.
    if (!tracee.wait_began) tracee.wait_began = wait_began(thread);
    if (!restart_after_eintr(registers)) return stop.number;
    set_registers(thread.tid, registers);
    if (can_be_repaired(thread, registers.system_call())) return stop.number;
    // Such a call may start from the beginning each time, as fallocate does on Linux 6.1's tmpfs, and so never end.
    tracee.own_mask = blocked_signals(thread.tid);
    set_blocked_signals(thread.tid, *tracee.own_mask | ignored);
    return 0;
}

void Tracer::State::Tracee::restore_mask() {
    if (own_mask) set_blocked_signals(thread->tid, *own_mask);
    own_mask.reset();
}

void Tracer::State::Tracee::resume(int signal) {
    if (children > 0 && thread->process->threads.size() > 1) switches_at_resume = switches_of(*thread);
    if (resume_mode == ResumeMode::step) return step_thread(thread->tid, signal);
    continue_thread(thread->tid, signal, resume_mode == ResumeMode::to_system_call || own_mask);
}

void Tracer::State::resume_after(Tracee& tracee, const Stop& stop, int signal) {
    if (!is_trap(stop)) {
        // Any stop cancels a request for a trap.
        if (tracee.wants_trap()) request_trap(stop.tid);
        tracee.in_trap = false;
        return tracee.resume(signal);
    }
    tracee.in_trap = true;
    tracee.awaits_trap = false;
    for (const auto& work : std::exchange(tracee.on_trap, {})) work(*tracee.thread);
    if (tracee.held() && !tracee.traced->leaving)
        collect_stop(stop.tid);
    else
        leave_trap(tracee);
}

void Tracer::State::leave_trap(Tracee& tracee) {
    if (tracee.traced->is_due_to_leave() && !has_traced_creator(tracee)) return detach_now(tracee);
    if (tracee.traced->leaving) defer_stop(tracee);
    const bool is_too_costly = std::exchange(tracee.too_costly, false);
    if (is_too_costly && !tracee.in_group_stop && !tracee.wants_trap() && tracee.on_stop.empty() &&
        may_pause_tracing(*tracee.traced))
        return pause_tracing(tracee);
    tracee.in_trap = false;
    if (tracee.in_group_stop)
        stay_in_group_stop(tracee.thread->tid);
    else
        tracee.resume(0);
}

void Tracer::State::announce_creation(Tracee& tracee) {
    if (!tracee.traced->measured) return;
    for (ProcessObserver* const observer : observers) observer->thread_created(*tracee.thread);
}

void Tracer::State::handle_clone(Tracee& parent) {
    const int tid = event_message(parent.thread->tid);
    const auto registers = get_registers(parent.thread->tid);
    if (tid == 0 || !registers) return;
    last_creator = parent.thread->tid;

    std::optional<Stop> first;
    if (const auto born = unannounced.extract(tid)) first = born.mapped();
    for (const Nanos deadline = now() + first_stop_timeout; !first;) {
        first = peek_stop(tid);
        if (first) break;
        // It may have been killed and reaped already.
        if (kill(tid, 0) != 0 && errno == ESRCH) return;
        if (!await_sigchld(deadline)) break;
        look_soon();
    }
    if (first && first->kind == Kind::ended) return;

    const ScopedValue handling(current_tid, first ? tid : current_tid);
    Process& creator = *parent.traced->process;
    const std::uint64_t flags = clone_flags(creator, *registers);
    Traced* traced = parent.traced;
    if (!(flags & CLONE_THREAD)) {
        traced = &add_process(tid);
        note_creator(tid, parent);
        traced->leaving = parent.traced->leaving;
        traced->leaves_at = parent.traced->leaves_at;
        traced->measured = parent.traced->measured;
        traced->rank = parent.traced->rank;
        traced->process->inherits_our_filters = creator.inherits_our_filters;
        traced->process->shares_memory = flags & CLONE_VM;
        traced->process->suspends_parent = flags & CLONE_VM && flags & CLONE_VFORK;
        traced->process->space = creator.space;
        traced->process->chain_code = creator.chain_code;
        start_process(*traced, &creator);
    }
    Tracee& child = add_thread(*traced, tid);
    count_stops(parent, stops_for_clone);
    if (!first || !is_trap(*first)) return;
    // A process that makes threads or children this often makes mostly brief ones, so they are not announced.
    if (!is_stopping_often(*parent.traced) && !traced->process->shares_memory) announce_creation(child);
    child.in_group_stop = first->kind == Kind::group_stop;
    resume_after(child, *first, 0);
}

void Tracer::State::handle_exec(int pid) {
    Traced& traced = processes.at(pid);
    // A fork that leads to exec does not count towards pausing the parent's tracing: new programs are always followed.
    if (const auto creator = tracees.find(creators.contains(pid) ? creators.at(pid) : 0); creator != tracees.end())
        count_stops(creator->second, -stops_for_clone - 1);
    const TaskId task = replace_program(traced);
    const std::string name = traced.name;
    const bool adopted = !traced.measured && !traced.leaving;
    traced.measured = !traced.leaving;

    if (lost_privilege(pid)) {
        try {
            repeat_exec(*traced.process);
            sink.notice(fmt::format("{} runs with privileges of its own, so it is not measured", name));
        } catch (const Error& error) {
            sink.notice(fmt::format("{} has lost its privileges by being traced: {}", name, error.what()));
        }
        detach_thread(pid);
        processes.erase(pid);
        if (task != 0) sink.tasks().set_state(task, TaskState::detached);
        if (adopted) sink.tasks().live();
        return;
    }
    traced.process->adopted = adopted;
    start_process(traced, nullptr, task);
    Tracee& tracee = add_thread(traced, pid);
    announce_creation(tracee);
    resume_after(tracee, {pid, Kind::exec}, 0);
}

void Tracer::State::handle_unknown_task(const Stop& stop) {
    if (stop.kind == Kind::ended) {
        for (ProcessObserver* const observer : observers) observer->process_gone(stop.tid);
        reap(stop);
        unannounced.erase(stop.tid);
    } else if (!is_trap(stop)) {
        continue_thread(stop.tid, stop.kind == Kind::signal && !timer_signal(stop) ? stop.number : 0, false);
    } else {
        collect_stop(stop.tid);
        unannounced[stop.tid] = stop;
        if (old_unannounced.empty()) time_unannounced();
    }
}

void Tracer::State::time_unannounced() {
    for (const auto& [tid, stop] : unannounced) old_unannounced.insert(tid);
    if (!old_unannounced.empty()) unannounced_timer.at(now() + first_stop_timeout, [this] { abandon_unannounced(); });
}

/// Detaches the new tasks whose parents were killed before their fork or clone was reported.
void Tracer::State::abandon_unannounced() {
    handle_all_stops();
    for (const int tid : std::exchange(old_unannounced, {}))
        if (unannounced.erase(tid) > 0) detach_thread(tid);
    time_unannounced();
}

} // namespace pleat
