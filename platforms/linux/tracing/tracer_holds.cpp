#include "platforms/linux/tracing/tracer_state.hpp"
#include "platforms/linux/tracing/waits.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

constexpr Nanos retry_interval = 2 * millisecond;
/// Retries take at most one part in this many of our time.
constexpr int retry_spacing = 50;
/// A shorter delay is not reported.
constexpr Nanos time_to_tell = 100 * millisecond;

Tracer::Hold make_hold(std::function<void()> released) {
    static int token;
    return {&token, [released = std::move(released)](void*) { released(); }};
}

} // namespace

void Tracer::State::request_stop(Tracee& tracee) {
    const int tid = tracee.thread->tid;
    deferred.erase(tid);
    if (tid != current_tid && !tracee.in_trap) {
        const StopCheck::State state =
            tracee.thread->traced ? check_before_stop(*tracee.thread).state : StopCheck::State::unstoppable;
        if (state == StopCheck::State::unstoppable ||
            (state == StopCheck::State::running && now() < tracee.no_interrupt_until)) {
            return defer_stop(tracee);
        }
    }
    request_trap(tid);
}

void Tracer::State::defer_stop(const Tracee& tracee) {
    if (deferred.empty()) retry_timer.at(now() + retry_interval, [this] { retry_stops(); });
    deferred.insert(tracee.thread->tid);
}

void Tracer::State::retry_stops() {
    const Nanos start = now();
    for (const int tid : std::set(deferred)) {
        const auto found = tracees.find(tid);
        if (found == tracees.end() || found->second.in_trap ||
            (!found->second.wants_trap() && found->second.on_stop.empty() && !found->second.traced->leaving))
            deferred.erase(tid);
        else if (!found->second.traced->leaving || found->second.traced->is_due_to_leave())
            request_stop(found->second);
    }
    if (!deferred.empty())
        retry_timer.at(now() + std::max(retry_interval, (now() - start) * retry_spacing), [this] { retry_stops(); });
}

/// Stops all threads or none, since those that had stopped would have to wait for the others.
bool Tracer::State::request_all_stop(Traced& traced) {
    std::vector<int> moving;
    for (auto& [tid, thread] : traced.process->threads) {
        Tracee& tracee = tracees.at(tid);
        if (tracee.in_trap || tid == current_tid) continue;
        moving.push_back(tid);
        const bool is_traced = thread.traced;
        const StopCheck look = check_before_stop(thread);
        if (is_traced && look.state != StopCheck::State::unstoppable) continue;
        if (traced.unstoppable_since == 0) traced.unstoppable_since = now();
        if (is_traced && now() - traced.unstoppable_since > time_to_tell && !traced.told_unstoppable) {
            sink.notice(fmt::format("{} is waiting in a system call (number {}) that a stop would cut short. Probes "
                                    "can go in or out only once that has returned",
                                    traced.name, look.call));
            traced.told_unstoppable = true;
        }
        for (const int other : ids_of(*traced.process)) release(other);
        return false;
    }
    traced.unstoppable_since = 0;
    for (const int tid : moving) request_trap(tid);
    return true;
}

void Tracer::interrupt(Thread& thread, std::function<void(Thread&, const Registers&)> stopped) {
    const auto found = state_->tracees.find(thread.tid);
    if (found == state_->tracees.end()) return;
    found->second.on_stop.push_back(std::move(stopped));
    found->second.no_interrupt_until = 0;
    state_->request_stop(found->second);
}

void Tracer::at_trap(Thread& thread, Nanos patience, std::function<void(Thread&)> work) {
    State::Tracee& tracee = state_->tracees.at(thread.tid);
    tracee.on_trap.push_back(std::move(work));
    if (!tracee.held() && tracee.on_stop.empty()) tracee.no_interrupt_until = now() + patience;
    state_->request_stop(tracee);
}

void Tracer::force_trap(Thread& thread, std::function<void(Thread&)> work) {
    state_->tracees.at(thread.tid).on_trap.push_back(std::move(work));
    check_before_stop(thread); // for the start of its timeout
    request_trap(thread.tid);
}

Tracer::Hold Tracer::hold(Thread& thread) {
    State::Tracee& tracee = state_->tracees.at(thread.tid);
    if (Hold held = tracee.hold.lock()) return held;
    tracee.no_interrupt_until = 0;
    if (!tracee.held()) state_->request_stop(tracee);
    Hold held = make_hold([state = state_.get(), tid = thread.tid] { state->release(tid); });
    tracee.hold = held;
    return held;
}

Tracer::Hold Tracer::hold(Process& process) {
    State::Traced& traced = state_->processes.at(process.pid);
    if (Hold held = traced.hold.lock()) return held;
    state_->request_all_stop(traced);
    Hold held = state_->make_process_hold(process.pid);
    traced.hold = held;
    return held;
}

Tracer::Hold Tracer::State::make_process_hold(int pid) {
    return make_hold([this, pid] {
        if (const auto found = processes.find(pid); found != processes.end())
            for (const int tid : ids_of(*found->second.process)) release(tid);
    });
}

void Tracer::State::release(int tid) {
    const auto found = tracees.find(tid);
    if (found != tracees.end() && found->second.in_trap && !found->second.held()) leave_trap(found->second);
}

void Tracer::pause(int pid) {
    for (const int id : state_->chosen(pid)) {
        State::Traced& traced = state_->processes.at(id);
        if (traced.pause) continue;
        traced.pause = state_->make_process_hold(id);
        for (const int tid : ids_of(*traced.process)) {
            State::Tracee& tracee = state_->tracees.at(tid);
            tracee.no_interrupt_until = 0;
            if (!tracee.in_trap) state_->request_stop(tracee);
        }
        if (traced.measured) state_->sink.tasks().set_state(traced.process->task, TaskState::paused);
    }
}

void Tracer::resume(int pid) {
    for (const int id : state_->chosen(pid)) {
        State::Traced& traced = state_->processes.at(id);
        Hold pause = std::move(traced.pause);
        if (pause && traced.measured) state_->sink.tasks().set_state(traced.process->task, TaskState::running);
    }
}

bool Tracer::is_unstoppable(int pid) const {
    const auto found = state_->processes.find(pid);
    return found != state_->processes.end() && found->second.unstoppable_since != 0;
}

bool Tracer::await_all_stop(int pid, Nanos patience) {
    State& state = *state_;
    const Nanos deadline = now() + patience;
    look_for_stops();
    if (is_unstoppable(pid)) {
        let_run(std::min(patience, millisecond));
        if (state.polled.contains(pid)) state.poll(pid);
        if (is_unstoppable(pid) && !state.request_all_stop(state.processes.at(pid))) return false;
    }
    for (;;) {
        const auto found = state.processes.find(pid);
        if (found == state.processes.end()) return false;
        std::vector<int> moving = ids_of(*found->second.process);
        std::erase_if(moving, [&](int tid) { return state.tracees.at(tid).in_trap; });
        if (moving.empty()) {
            if (found->second.all_seized) return true;
            // A thread that was being made as its creator was seized can have slipped through.
            found->second.all_seized = true;
            state.seize_threads(found->second);
            continue;
        }
        bool heard = false;
        for (const int tid : moving) {
            const auto stop = peek_stop(tid);
            if (stop) state.handle(*stop);
            heard = heard || stop;
        }
        // One of them may be waiting for another process, as after vfork.
        if (const auto stop = heard ? std::nullopt : peek_stop(any_tracee))
            state.handle(*stop);
        else if (!heard)
            await_sigchld(deadline);
        if (!heard && now() >= deadline) return false;
    }
}

void Tracer::let_run(Nanos time) {
    const Nanos end = now() + time;
    do state_->handle_all_stops();
    while (await_sigchld(end));
    look_for_stops();
}

void Tracer::State::serve_until(Nanos deadline, const std::function<bool()>& done) {
    for (Nanos retry_at = now() + retry_interval; !done() && now() < deadline;) {
        if (!peek_stop(any_tracee)) await_sigchld(std::min(deadline, retry_at));
        handle_all_stops();
        if (now() < retry_at) continue;
        poll();
        retry_stops();
        retry_at = now() + retry_interval;
    }
    look_soon();
}

} // namespace pleat
