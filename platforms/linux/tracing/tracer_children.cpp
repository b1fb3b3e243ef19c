#include "platforms/linux/tracing/tracer_state.hpp"
#include "platforms/linux/tracing/waits.hpp"

#include <fmt/core.h>
#include <sstream>
#include <thread>

// A child's end sends SIGCHLD to the thread that made it. Without a handler, only a traced thread hears of that. Linux
// then wakes the creator, or another thread if the creator is stopped or has yet to run since a stop. If a third takes
// the signal first, the woken one's call ends early without any stop. A traced child's SIGCHLD is sent when we reap it,
// so we choose a moment at which the creator is woken, and then stop the creator.
namespace pleat {
namespace {

/// Only a crowded host keeps a thread from a processor for long.
constexpr Nanos patience = 50 * millisecond;

} // namespace

std::vector<int> children_of(int pid, const std::set<int>& threads) {
    std::vector<int> children;
    for (const int tid : threads) {
        std::istringstream list(proc_text(pid, fmt::format("task/{}/children", tid)));
        for (int child = 0; list >> child;) children.push_back(child);
    }
    return children;
}

void Tracer::State::note_creator(int pid, Tracee& creator) {
    creators[pid] = creator.thread->tid;
    ++creator.children;
}

void Tracer::State::find_creator(int pid) {
    const auto parent = processes.find(task_status(pid, pid).parent);
    if (parent == processes.end() || parent->second.process->threads.size() < 2) return;
    for (const int tid : ids_of(*parent->second.process))
        if (std::ranges::count(children_of(parent->first, {tid}), pid) > 0) return note_creator(pid, tracees.at(tid));
}

Tracer::State::Tracee* Tracer::State::creator_at_risk(int pid) {
    const auto link = creators.find(pid);
    const auto creator = link == creators.end() ? tracees.end() : tracees.find(link->second);
    if (creator == tracees.end()) return nullptr;
    const Thread& thread = *creator->second.thread;
    return thread.traced && thread.process->threads.size() > 1 ? &creator->second : nullptr;
}

bool Tracer::State::has_traced_creator(const Tracee& tracee) {
    const Tracee* const creator = creator_at_risk(tracee.thread->process->pid);
    return creator && creator->traced->leaving;
}

void Tracer::State::await_creator(int pid) {
    for (const Nanos deadline = now() + patience; now() < deadline;) {
        const Tracee* const creator = creator_at_risk(pid);
        if (!creator || creator->in_trap) return;
        const Thread& thread = *creator->thread;
        if (const auto stop = peek_stop(thread.tid)) {
            handle(*stop);
            continue;
        }
        const bool has_run = switches_of(thread) != creator->switches_at_resume;
        const bool is_about_to_stop = creator->awaits_trap || (creator->wants_trap() && !deferred.contains(thread.tid));
        if (has_run && !is_about_to_stop) return;
        // Do not wait for a thread that sleeps in a call that must not be interrupted.
        if (const char state = task_status(thread.process->pid, thread.tid).state; state != 'R' && state != 't') return;
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
}

void Tracer::State::reap(const Stop& stop) {
    const int pid = stop.tid;
    const std::string status = creator_at_risk(pid) ? proc_text(creators.at(pid), "status") : "";
    const bool needs_guard =
        !status.empty() && !in_signal_set(status, "SigCgt", SIGCHLD) && !in_signal_set(status, "SigBlk", SIGCHLD);
    if (needs_guard) await_creator(pid);
    collect_stop(pid);
    if (Tracee* const creator = needs_guard ? creator_at_risk(pid) : nullptr; creator && !creator->in_trap) {
        creator->awaits_trap = true;
        request_trap(creator->thread->tid);
    }
    forget_creator(pid);
}

void Tracer::State::forget_creator(int pid) {
    const auto link = creators.extract(pid);
    if (const auto creator = link ? tracees.find(link.mapped()) : tracees.end(); creator != tracees.end())
        creator->second.children = std::max(creator->second.children - 1, 0);
}

} // namespace pleat
