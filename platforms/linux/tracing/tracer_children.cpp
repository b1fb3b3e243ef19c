#include "platforms/linux/tracing/tracer_state.hpp"
#include "platforms/linux/tracing/waits.hpp"

#include <fmt/core.h>
#include <sstream>
#include <thread>

// A child's end sends SIGCHLD to the thread that made it. Without a handler, only a traced thread hears of that. Linux
// then wakes the maker, or another thread if the maker is stopped or has yet to run since a stop. If a third takes the
// signal first, the woken one's call ends early without any stop. A traced child's SIGCHLD is sent when we reap it, so
// we choose a moment at which the maker is woken, and then stop the maker.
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

void Tracer::State::note_maker(int pid, Tracee& maker) {
    makers[pid] = maker.thread->tid;
    ++maker.children;
}

void Tracer::State::find_maker(int pid) {
    const auto parent = processes.find(task_status(pid, pid).parent);
    if (parent == processes.end() || parent->second.process->threads.size() < 2) return;
    for (const int tid : ids_of(*parent->second.process))
        if (std::ranges::count(children_of(parent->first, {tid}), pid) > 0) return note_maker(pid, tracees.at(tid));
}

Tracer::State::Tracee* Tracer::State::maker_at_risk(int pid) {
    const auto link = makers.find(pid);
    const auto maker = link == makers.end() ? tracees.end() : tracees.find(link->second);
    if (maker == tracees.end()) return nullptr;
    const Thread& thread = *maker->second.thread;
    return thread.traced && thread.process->threads.size() > 1 ? &maker->second : nullptr;
}

bool Tracer::State::has_traced_maker(const Tracee& tracee) {
    const Tracee* const maker = maker_at_risk(tracee.thread->process->pid);
    return maker && maker->traced->leaving;
}

void Tracer::State::await_maker(int pid) {
    for (const Nanos deadline = now() + patience; now() < deadline;) {
        const Tracee* const maker = maker_at_risk(pid);
        if (!maker || maker->standing) return;
        const Thread& thread = *maker->thread;
        if (const auto stop = peek_stop(thread.tid)) {
            handle(*stop);
            continue;
        }
        const bool has_run = switches_of(thread) != maker->switches_at_resume;
        const bool is_about_to_stop = maker->awaits_trap || (maker->wants_trap() && !deferred.contains(thread.tid));
        if (has_run && !is_about_to_stop) return;
        // One that sleeps where it cannot be stopped has no stop coming.
        if (const char state = task_status(thread.process->pid, thread.tid).state; state != 'R' && state != 't') return;
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
}

void Tracer::State::reap(const Stop& stop) {
    const int pid = stop.tid;
    const std::string status = maker_at_risk(pid) ? proc_text(makers.at(pid), "status") : "";
    const bool needs_guard =
        !status.empty() && !in_signal_set(status, "SigCgt", SIGCHLD) && !in_signal_set(status, "SigBlk", SIGCHLD);
    if (needs_guard) await_maker(pid);
    collect_stop(pid);
    if (Tracee* const maker = needs_guard ? maker_at_risk(pid) : nullptr; maker && !maker->standing) {
        maker->awaits_trap = true;
        request_trap(maker->thread->tid);
    }
    forget_maker(pid);
}

void Tracer::State::forget_maker(int pid) {
    const auto link = makers.extract(pid);
    if (const auto maker = link ? tracees.find(link.mapped()) : tracees.end(); maker != tracees.end())
        maker->second.children = std::max(maker->second.children - 1, 0);
}

} // namespace pleat
