#include "common/log.hpp"
#include "platforms/linux/tracing/tracer_state.hpp"

#include <fmt/core.h>
#include <linux/capability.h>

namespace pleat {
namespace {

/// Stops that are this far apart cost a program a sixth of its time. Short of that, following each is worth more.
constexpr Nanos cheap_stop_spacing = 250 * microsecond;
/// How far a burst may run ahead of that rate.
constexpr Nanos burst_allowance = 256 * cheap_stop_spacing;
constexpr Nanos untraced_time = 500 * millisecond;
/// Asking the observers whether tracing may pause costs more than a stop.
constexpr Nanos time_between_questions = 20 * millisecond;
constexpr Nanos poll_interval = 10 * millisecond;
/// Polling takes at most one part in this many of our time.
constexpr int poll_spacing = 50;

/// Under Yama, an ordinary user may trace only what was started for that or is inherited from a traced process.
bool may_attach_to_any() {
    static const bool may =
        std::atoi(proc_text("sys/kernel/yama/ptrace_scope").c_str()) == 0 || has_capability(CAP_SYS_PTRACE);
    return may;
}

TaskStatus::Layout layout_of(const Process& process) { return task_status(process.pid, process.any_thread()).layout; }

} // namespace

bool Tracer::State::is_stopping_often(const Traced& traced) const {
    return traced.stop_debt_until - now() > burst_allowance;
}

void Tracer::State::count_stops(Tracee& tracee, int stops) {
    Traced& traced = *tracee.traced;
    traced.stop_debt_until =
        std::clamp(traced.stop_debt_until + stops * cheap_stop_spacing, now(), now() + 2 * burst_allowance);
    if (stops <= 0 || !is_stopping_often(traced) || tracee.resume_mode != ResumeMode::run ||
        now() < traced.needed_until)
        return;
    tracee.too_costly = may_pause_tracing(traced);
    if (!tracee.too_costly) traced.needed_until = now() + time_between_questions;
}

bool Tracer::State::may_pause_tracing(const Traced& traced) const {
    const auto needs_it = [&](const ProcessObserver* observer) { return observer->needs_tracing(*traced.process); };
    return traced.measured && !traced.pause && traced.hold.expired() && may_attach_to_any() &&
           std::ranges::none_of(observers, needs_it);
}

/// For a thread in a trap.
void Tracer::State::pause_tracing(Tracee& tracee) {
    Traced& traced = *tracee.traced;
    Thread& thread = *tracee.thread;
    for (ProcessObserver* const observer : observers) observer->tracing_pauses(thread);
    PLEAT_LOG("thread {} stops too often, and is not traced for a while", thread.tid);
    thread.traced = false;
    tracee.in_trap = false;
    traced.all_seized = false;
    if (polled.empty()) poll_timer.at(now() + poll_interval, [this] { poll(); });
    Polling& polling = polled[traced.process->pid];
    polling.since = now();
    polling.layout = layout_of(*traced.process);
    polling.threads.insert(thread.tid);
    for (const int child : children_of(traced.process->pid, {thread.tid}))
        if (!processes.contains(child) && !polling.candidates.contains(child)) polling.passed_over.insert(child);
    tracee.restore_mask();
    detach_thread(thread.tid);
}

void Tracer::State::poll() {
    const Nanos start = now();
    std::vector<int> pids;
    for (const auto& [pid, polling] : polled) pids.push_back(pid);
    for (const int pid : pids) poll(pid);
    if (!polled.empty())
        poll_timer.at(now() + std::max(poll_interval, (now() - start) * poll_spacing), [this] { poll(); });
}

void Tracer::State::poll(int pid) {
    Traced& traced = processes.at(pid);
    Process& process = *traced.process;
    Polling& polling = polled.at(pid);
    const bool is_over = now() - polling.since > untraced_time || !may_pause_tracing(traced);
    bool all_traced = true;
    for (const int tid : polling.threads) {
        const auto found = tracees.find(tid);
        if (found == tracees.end() || found->second.thread->traced) continue;
        Tracee& tracee = found->second;
        if (const TaskStatus status = task_status(pid, tid); status.has_exited()) {
            for (ProcessObserver* const observer : observers) observer->polled(process);
            remove_thread(tid, status.exit_status != 0 ? status.exit_status : polling.exit_status);
            if (processes.contains(pid)) continue;
            for (ProcessObserver* const observer : observers) observer->process_gone(pid);
            return;
        }
        if (is_over || tracee.wants_trap() || !tracee.on_stop.empty()) tracee.thread->traced = seize(tid);
        all_traced = all_traced && tracee.thread->traced;
    }
    // After the seizing, so that no exec can come unseen between the two.
    const auto layout = layout_of(process);
    const bool has_called_exec = layout.stack_start != 0 && layout != polling.layout;
    find_new_tasks(traced, polling, all_traced || has_called_exec);
    for (ProcessObserver* const observer : observers) observer->polled(process);
    if (has_called_exec) return follow_unseen_exec(traced);
    if (all_traced) polled.erase(pid);
}

/// Takes the fatal signal of an untraced child from its parent's SIGCHLD, since the child may be reaped before the next
/// poll.
void Tracer::State::note_end_of_child(const Thread& signalled) {
    const auto details = signal_details(signalled.tid);
    if (details && (details->si_code == CLD_KILLED || details->si_code == CLD_DUMPED) &&
        polled.contains(details->si_pid))
        polled.at(details->si_pid).exit_status = details->si_status;
}

/// Finds new threads and children. Unless `at_once`, only those seen in two polls count, since briefer ones are not
/// worth tracing.
void Tracer::State::find_new_tasks(Traced& traced, Polling& polling, bool at_once) {
    const std::set<int> earlier = std::exchange(polling.candidates, {});
    const auto lasts = [&](int id) {
        if (!at_once && !earlier.contains(id)) polling.candidates.insert(id);
        return !polling.candidates.contains(id);
    };
    const int pid = traced.process->pid;
    for (const int child : children_of(pid, polling.threads))
        if (!processes.contains(child) && !polling.passed_over.contains(child) && lasts(child))
            attach_process(child, true);
    std::erase_if(polling.threads, [&](int tid) { return !tracees.contains(tid); });
    for (const int tid : thread_ids(pid)) {
        if (tracees.contains(tid) || !lasts(tid) || !seize(tid)) continue;
        polling.threads.insert(tid);
        if (Tracee& tracee = add_thread(traced, tid, true); tracee.held()) request_stop(tracee);
    }
}

/// The new program has already run for a moment, so it is treated like one that we have attached to.
void Tracer::State::follow_unseen_exec(Traced& traced) {
    const int pid = traced.process->pid;
    std::vector<int> traced_ids = ids_of(*traced.process);
    std::erase_if(traced_ids,
                  [&](int tid) { return !(tracees.at(tid).thread->traced || seize(tid)) || has_ended(tid); });
    const TaskId task = replace_program(traced);
    if (traced_ids.empty()) {
        if (task != 0) sink.tasks().set_state(task, TaskState::detached);
        processes.erase(pid);
        return;
    }
    traced.process->attached = true;
    traced.process->space.refresh(traced_ids.front(), modules);
    start_process(traced, nullptr, task);
    for (const int tid : traced_ids) add_thread(traced, tid);
    seize_threads(traced);
}

} // namespace pleat
