#include "platforms/linux/tracing/ranks.hpp"
#include "platforms/linux/tracing/seccomp.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/linux/tracing/tracer_state.hpp"

#include <cstring>
#include <fmt/core.h>
#include <sys/wait.h>

namespace pleat {
namespace {

/// Later deaths are told without the process's id, so that equal ones merge.
constexpr std::size_t deaths_told_singly = 20;

std::string signal_name(int signal) {
    const char* const name = sigabbrev_np(signal);
    return name ? fmt::format("SIG{} ({})", name, sigdescr_np(signal)) : fmt::format("signal {}", signal);
}

} // namespace

std::vector<int> ids_of(const Process& process) {
    std::vector<int> ids;
    for (const auto& [tid, thread] : process.threads) ids.push_back(tid);
    return ids;
}

Tracer::State::Traced& Tracer::State::add_process(int pid) {
    Traced& traced = processes[pid];
    traced.process = std::make_unique<Process>();
    traced.process->pid = pid;
    return traced;
}

bool Tracer::State::attach_process(int pid, bool found_late) {
    // The first thread may have ended, and cannot be traced then.
    const std::vector<int> ids = thread_ids(pid);
    const auto first = std::ranges::find_if(ids, seize);
    if (first == ids.end()) return false;

    Traced& traced = add_process(pid);
    traced.process->attached = true;
    traced.process->found_late = found_late;
    traced.process->inherits_our_filters = Seccomp::inherits_ours(pid);
    traced.process->shares_memory = runs_in_parents_memory(pid);
    traced.all_seized = false;
    traced.rank = process_rank(*first);
    traced.process->space.refresh(*first, modules);
    start_process(traced, nullptr);
    add_thread(traced, *first);
    find_creator(pid);
    seize_threads(traced);
    return true;
}

/// A thread that cannot be seized has ended, or was created by a seized thread, whose clone event will report it.
void Tracer::State::seize_threads(Traced& traced) {
    for (std::size_t known = 0; known != traced.process->threads.size();) {
        known = traced.process->threads.size();
        for (const int tid : thread_ids(traced.process->pid)) {
            if (tracees.contains(tid) || !seize(tid)) continue;
            if (Tracee& tracee = add_thread(traced, tid, !traced.process->found_late); tracee.held())
                request_stop(tracee);
        }
    }
}

void Tracer::State::start_process(Traced& traced, Process* parent, TaskId task) {
    if (!traced.measured) return;
    Process& process = *traced.process;
    if (traced.name.empty()) traced.name = process_name(process.pid);
    process.task = task != 0 ? task : sink.tasks().process_started(process.pid, traced.name, traced.rank);
    for (ProcessObserver* const observer : observers) observer->process_started(process, parent);
}

Tracer::State::Tracee& Tracer::State::add_thread(Traced& traced, int tid, bool found_late) {
    Process& process = *traced.process;
    Thread& thread = process.threads[tid];
    thread = {.tid = tid, .process = &process, .found_late = found_late};
    Tracee& tracee = tracees[tid];
    tracee = {.traced = &traced, .thread = &thread};
    if (!traced.measured) return tracee;
    thread.task = sink.tasks().thread_started(process.task, tid, tid == process.pid ? traced.name : thread_name(tid));
    for (ProcessObserver* const observer : observers) observer->thread_started(thread);
    return tracee;
}

void Tracer::State::end_thread(int tid, Ending ending) {
    const Tracee& tracee = tracees.at(tid);
    Thread& thread = *tracee.thread;
    if (tracee.traced->measured) {
        for (ProcessObserver* const observer : observers) observer->thread_ending(thread, ending);
        sink.tasks().set_state(thread.task, ending == Ending::detach ? TaskState::detached : TaskState::ended);
    }
    thread.process->threads.erase(tid);
    tracees.erase(tid);
}

void Tracer::State::end_process(Traced& traced, Ending ending) {
    if (!traced.measured) return;
    for (ProcessObserver* const observer : observers) observer->process_ending(*traced.process, ending);
    sink.tasks().set_state(traced.process->task, ending == Ending::detach ? TaskState::detached : TaskState::ended);
}

TaskId Tracer::State::replace_program(Traced& traced) {
    const Process& old = *traced.process;
    const int pid = old.pid;
    while (!old.threads.empty()) end_thread(old.threads.begin()->first, Ending::exec);
    traced.name = process_name(pid);
    traced.rank = process_rank(pid);
    if (traced.rank >= 0 && !traced.leaving) sink.tasks().rank_started(traced.rank, process_job_size(pid));
    // A process that is seen only between fork and exec is not worth an entry of its own.
    const TaskId task = traced.measured && sink.tasks().rename(old.task, traced.name, traced.rank) ? old.task : 0;
    if (task != 0)
        for (ProcessObserver* const observer : observers) observer->process_ending(*traced.process, Ending::exec);
    else
        end_process(traced, Ending::exec);
    traced.process = std::make_unique<Process>(
        Process{.pid = pid, .generation = old.generation + 1, .inherits_our_filters = old.inherits_our_filters});
    traced.unstoppable_since = 0;
    polled.erase(pid);
    return task;
}

void Tracer::State::remove_thread(int tid, int status) {
    Traced& traced = *tracees.at(tid).traced;
    const int pid = traced.process->pid;
    // Threads that it has made while it was not traced carry the process on.
    if (traced.process->threads.size() == 1 && polled.contains(pid)) seize_threads(traced);
    end_thread(tid, Ending::exit);
    if (!traced.process->threads.empty()) return;
    if (traced.measured && WIFSIGNALED(status)) {
        const std::string id = ++deaths_by_signal <= deaths_told_singly ? fmt::format(" ({})", pid) : "";
        sink.notice(fmt::format("{}{} died of {}", traced.name, id, signal_name(WTERMSIG(status))));
    }
    end_process(traced, Ending::exit);
    polled.erase(pid);
    processes.erase(pid);
}

} // namespace pleat
