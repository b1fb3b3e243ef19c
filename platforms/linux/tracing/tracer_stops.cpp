#include "common/error.hpp"
#include "platforms/linux/tracing/privileged_exec.hpp"
#include "platforms/linux/tracing/spare_code.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/linux/tracing/tracer_state.hpp"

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
constexpr Nanos birth_patience = 5 * second;

bool is_trap(const Stop& stop) { return stop.kind == Kind::trap || stop.kind == Kind::job_stop; }

/// The flags of the call in which a thread has just made a thread or process.
std::uint64_t clone_flags(const Process& process, const Registers& registers) {
    constexpr unsigned clone_32_bit = 120;
    if (!is_64_bit(registers)) return registers.orig_rax == clone_32_bit ? registers.rbx : 0;
    switch (registers.orig_rax) {
    case SYS_vfork: return CLONE_VM | CLONE_VFORK;
    case SYS_clone: return registers.rdi;
    case SYS_clone3: return process.read_word(registers.rdi).value_or(0);
    default: return 0;
    }
}

bool has_handler(int tid, int signal) { return in_signal_set(proc_text(tid, "status"), "SigCgt", signal); }

} // namespace

Tracer::State::State(EventLoop& loop, Sink& sink, ModuleCache& modules)
    : sink(sink), modules(modules), news(watch_for_stops()),
      news_watch(loop, news.get(), [this] { handle_news(read_news(news)); }), look_timer(loop), newborn_timer(loop) {}

/// News of several stops can come as one, so `tid` is only a hint.
void Tracer::State::handle_news(int tid) {
    if (tracees.size() < crowd) return handle_all_stops();
    for (const int likely : {tid, last_maker})
        if (const auto stop = likely > 0 ? peek_stop(likely) : std::nullopt) handle(*stop);
    look_soon();
}

void Tracer::State::look_soon() {
    look_timer.at(last_search + search_spacing * std::ssize(tracees), [this] { handle_all_stops(); });
}

void Tracer::State::handle_all_stops() {
    std::optional<Stop> stop;
    for (const Nanos end = now() + longest_turn; (stop = peek_stop(any_tracee));) {
        handle(*stop);
        if (now() >= end) break;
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
    // A thread that exec has given the first one's id takes no request until this report is collected.
    if (stop.kind == Kind::exec) collect_stop(stop.tid);
    if (stop.kind == Kind::exec && processes.contains(stop.tid)) return handle_exec(stop.tid);
    const auto found = tracees.find(stop.tid);
    if (found == tracees.end()) return handle_stranger(stop);
    if (stop.kind == Kind::ended || stop.kind == Kind::exiting) {
        remove_thread(stop.tid);
        return handle_stranger(stop);
    }

    Tracee& tracee = found->second;
    auto registers = get_registers(stop.tid);
    if (!registers) return; // killed; it stops again on its way out
    const bool was_interrupted = !tracee.on_stop.empty();
    for (const auto& stopped : std::exchange(tracee.on_stop, {})) stopped(*tracee.thread, *registers);
    int signal = 0;
    if (stop.kind == Kind::system_call) {
        tracee.wait.left_call(*registers);
        if (tracee.gait == Gait::to_system_call)
            for (ProcessObserver* const observer : observers) observer->at_system_call(*tracee.thread, *registers);
        // This stop has cancelled the trap that may have cut the call short, and only from a trap can it restart.
        if (static_cast<long>(registers->rax) == -EINTR || (was_interrupted && may_be_short_transfer(*registers))) {
            request_trap(stop.tid);
            repair_call(tracee, *registers, {stop.tid, Kind::trap});
        }
    } else if (stop.kind == Kind::offspring) {
        handle_offspring(tracee);
    } else {
        repair_call(tracee, *registers, stop);
        const auto withholds = [&](ProcessObserver* observer) {
            return observer->signalled(*tracee.thread, stop.number);
        };
        if (stop.kind == Kind::signal && !(tracee.traced->measured && std::ranges::any_of(observers, withholds)))
            signal = stop.number;
    }
    go_on(tracee, stop, signal);
}

void Tracer::State::repair_call(Tracee& tracee, Registers& registers, const Stop& stop) {
    if (!is_64_bit(registers)) return;
    Process& process = *tracee.traced->process;
    bool changed = tracee.wait.repair(process, registers) || restart_plainly(process, registers);
    if (may_be_short_transfer(registers) && (is_trap(stop) || !has_handler(stop.tid, stop.number))) {
        Address& code = tracee.traced->transfer_code;
        if (process.space.modules().empty()) process.space.refresh(stop.tid, modules);
        const Address spare = code != 0 ? code : SpareCode::find(process).value_or(SpareCode{}).transfer;
        changed = spare != 0 && finish_transfer(*tracee.thread, registers, spare);
        if (changed) code = spare;
    }
    if (changed) set_registers(stop.tid, registers);
}

void Tracer::State::Tracee::resume(int signal) const {
    if (gait == Gait::step) return step_thread(thread->tid, signal);
    continue_thread(thread->tid, signal, gait == Gait::to_system_call || wait.timed());
}

void Tracer::State::go_on(Tracee& tracee, const Stop& stop, int signal) {
    if (!is_trap(stop)) {
        // Any stop cancels a request for a trap.
        if (tracee.held()) request_trap(stop.tid);
        tracee.standing = false;
        return tracee.resume(signal);
    }
    tracee.in_job_stop = stop.kind == Kind::job_stop;
    tracee.standing = true;
    if (tracee.held())
        collect_stop(stop.tid);
    else
        leave_trap(tracee);
}

void Tracer::State::leave_trap(Tracee& tracee) {
    tracee.standing = false;
    if (tracee.in_job_stop)
        stay_in_job_stop(tracee.thread->tid);
    else
        tracee.resume(0);
}

void Tracer::State::handle_offspring(Tracee& parent) {
    const int tid = event_tid(parent.thread->tid);
    const auto registers = get_registers(parent.thread->tid);
    if (tid == 0 || !registers) return;
    last_maker = parent.thread->tid;

    std::optional<Stop> first;
    if (const auto born = newborns.extract(tid)) first = born.mapped();
    for (const Nanos deadline = now() + birth_patience; !first && !(first = peek_stop(tid));) {
        // It may have been killed and reaped already.
        if (kill(tid, 0) != 0 && errno == ESRCH) return;
        if (!await_news(deadline)) break;
        look_soon();
    }
    if (first && first->kind == Kind::ended) return;

    Process& maker = *parent.traced->process;
    const std::uint64_t flags = clone_flags(maker, *registers);
    Traced* traced = parent.traced;
    if (!(flags & CLONE_THREAD)) {
        traced = &add_process(tid);
        parents[tid] = maker.pid;
        traced->measured = parent.traced->measured;
        traced->rank = parent.traced->rank;
        traced->process->inherits_our_filters = maker.inherits_our_filters;
        traced->process->shares_memory = flags & CLONE_VM;
        traced->process->suspends_maker = flags & CLONE_VM && flags & CLONE_VFORK;
        traced->process->space = maker.space;
        start_process(*traced, &maker);
    }
    Tracee& child = add_thread(*traced, tid);
    if (first && is_trap(*first)) go_on(child, *first, 0);
}

void Tracer::State::handle_exec(int pid) {
    Traced& traced = processes.at(pid);
    while (!traced.process->threads.empty()) end_thread(traced.process->threads.begin()->first, Ending::exec);
    const std::string name = traced.name = process_name(pid);
    traced.rank = process_rank(pid);
    if (traced.rank >= 0) sink.rank_started(traced.rank, process_job_size(pid));
    // A process that is seen only between fork and exec is not worth an entry of its own.
    const TaskId task = traced.process->task;
    const bool renamed = traced.measured && sink.rename(task, name, traced.rank);
    if (renamed)
        for (ProcessObserver* const observer : observers) observer->process_ending(*traced.process, Ending::exec);
    else
        end_process(traced, Ending::exec);
    traced.process = std::make_unique<Process>(Process{.pid = pid,
                                                       .generation = traced.process->generation + 1,
                                                       .inherits_our_filters = traced.process->inherits_our_filters});
    traced.transfer_code = 0;
    const bool adopted = !std::exchange(traced.measured, true);

    if (lost_privilege(pid)) {
        try {
            repeat_exec(*traced.process);
            sink.notice(fmt::format("{} runs with privileges of its own, so it is not measured", name));
        } catch (const Error& error) {
            sink.notice(fmt::format("{} has lost its privileges by being traced: {}", name, error.what()));
        }
        detach_thread(pid);
        processes.erase(pid);
        if (renamed) sink.set_state(task, TaskState::detached);
        if (adopted) sink.live();
        return;
    }
    traced.process->adopted = adopted;
    start_process(traced, nullptr, renamed ? task : 0);
    go_on(add_thread(traced, pid), {pid, Kind::exec}, 0);
}

/// Reaping a child sends its parent SIGCHLD. Untraced, one without a handler would never hear of it. Traced, a thread
/// is woken, and if another takes the signal first, its call ends early without a stop. So all are made to stop.
void Tracer::State::shield_parent(int child) {
    const auto link = parents.extract(child);
    const auto parent = link ? processes.find(link.mapped()) : processes.end();
    if (parent == processes.end()) return;
    const Process& process = *parent->second.process;
    if (process.threads.size() < 2 || has_handler(process.any_thread(), SIGCHLD)) return;
    for (const auto& [tid, thread] : process.threads)
        if (!tracees.at(tid).standing) request_trap(tid);
}

void Tracer::State::handle_stranger(const Stop& stop) {
    if (stop.kind == Kind::ended) {
        for (ProcessObserver* const observer : observers) observer->process_gone(stop.tid);
        shield_parent(stop.tid);
        collect_stop(stop.tid);
        newborns.erase(stop.tid);
        leaving.erase(stop.tid);
        if (reaped) reaped(stop.tid, stop.number);
    } else if (!is_trap(stop)) {
        if (leaving.contains(stop.tid)) request_trap(stop.tid);
        continue_thread(stop.tid, stop.kind == Kind::signal ? stop.number : 0, false);
    } else if (leaving.erase(stop.tid) > 0) {
        detach_thread(stop.tid);
    } else {
        collect_stop(stop.tid);
        newborns[stop.tid] = stop;
        if (old_newborns.empty()) time_newborns();
    }
}

void Tracer::State::time_newborns() {
    for (const auto& [tid, stop] : newborns) old_newborns.insert(tid);
    if (!old_newborns.empty()) newborn_timer.at(now() + birth_patience, [this] { abandon_newborns(); });
}

/// Their parents were killed before they could tell of them.
void Tracer::State::abandon_newborns() {
    handle_all_stops();
    for (const int tid : std::exchange(old_newborns, {}))
        if (newborns.erase(tid) > 0) detach_thread(tid);
    time_newborns();
}

Tracer::State::Traced& Tracer::State::add_process(int pid) {
    Traced& traced = processes[pid];
    traced.process = std::make_unique<Process>();
    traced.process->pid = pid;
    return traced;
}

void Tracer::State::start_process(Traced& traced, Process* parent, TaskId task) {
    if (!traced.measured) return;
    Process& process = *traced.process;
    if (traced.name.empty()) traced.name = process_name(process.pid);
    process.task = task != 0 ? task : sink.process_started(process.pid, traced.name, traced.rank);
    for (ProcessObserver* const observer : observers) observer->process_started(process, parent);
}

Tracer::State::Tracee& Tracer::State::add_thread(Traced& traced, int tid) {
    Process& process = *traced.process;
    Thread& thread = process.threads[tid] = {tid, 0, &process};
    Tracee& tracee = tracees[tid] = {.traced = &traced, .thread = &thread};
    if (!traced.measured) return tracee;
    thread.task = sink.thread_started(process.task, tid, tid == process.pid ? traced.name : thread_name(tid));
    for (ProcessObserver* const observer : observers) observer->thread_started(thread);
    return tracee;
}

void Tracer::State::end_thread(int tid, Ending ending) {
    const Tracee& tracee = tracees.at(tid);
    Thread& thread = *tracee.thread;
    if (tracee.traced->measured) {
        for (ProcessObserver* const observer : observers) observer->thread_ending(thread, ending);
        sink.set_state(thread.task, ending == Ending::detach ? TaskState::detached : TaskState::ended);
    }
    thread.process->threads.erase(tid);
    tracees.erase(tid);
}

void Tracer::State::end_process(Traced& traced, Ending ending) {
    if (!traced.measured) return;
    for (ProcessObserver* const observer : observers) observer->process_ending(*traced.process, ending);
    sink.set_state(traced.process->task, ending == Ending::detach ? TaskState::detached : TaskState::ended);
}

void Tracer::State::remove_thread(int tid) {
    Traced& traced = *tracees.at(tid).traced;
    end_thread(tid, Ending::exit);
    if (!traced.process->threads.empty()) return;
    end_process(traced, Ending::exit);
    processes.erase(int{traced.process->pid});
}

} // namespace pleat
