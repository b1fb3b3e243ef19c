#include "common/error.hpp"
#include "platforms/linux/tracing/seccomp.hpp"
#include "platforms/linux/tracing/spare_code.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/linux/tracing/tracer_state.hpp"

namespace pleat {
namespace {

constexpr Nanos detach_patience = 2 * second;

Tracer::Hold make_hold(std::function<void()> released) {
    static int token;
    return {&token, [released = std::move(released)](void*) { released(); }};
}

std::vector<int> ids_of(const Process& process) {
    std::vector<int> ids;
    for (const auto& [tid, thread] : process.threads) ids.push_back(tid);
    return ids;
}

} // namespace

Tracer::Tracer(EventLoop& loop, Sink& sink, ModuleCache& modules) : state_(new State(loop, sink, modules)) {}

Tracer::~Tracer() {
    for (auto& [pid, traced] : state_->processes) traced.pause.reset();
}

void Tracer::observe(ProcessObserver& observer) { state_->observers.push_back(&observer); }
void Tracer::on_reaped(std::function<void(int, int)> reaped) { state_->reaped = std::move(reaped); }

void Tracer::attach(int pid) {
    if (state_->processes.contains(pid)) return;
    // The first thread may have ended, and cannot be traced then.
    const std::vector<int> ids = thread_ids(pid);
    const auto first = std::ranges::find_if(ids, seize);
    if (first == ids.end()) explain_refusal(pid, errno);

    State::Traced& traced = state_->add_process(pid);
    traced.process->attached = true;
    traced.process->inherits_our_filters = Seccomp::inherits_ours(pid);
    traced.process->shares_memory = runs_in_parents_memory(pid);
    traced.all_seized = false;
    traced.rank = process_rank(*first);
    traced.process->space.refresh(*first, state_->modules);
    state_->start_process(traced, nullptr);
    state_->add_thread(traced, *first);
    state_->seize_threads(traced);
}

void Tracer::adopt(int pid) {
    if (state_->processes.contains(pid)) return state_->sink.live();
    if (!seize(pid)) explain_refusal(pid, errno);
    State::Traced& traced = state_->add_process(pid);
    traced.measured = false;
    traced.process->inherits_our_filters = Seccomp::inherits_ours(pid);
    state_->add_thread(traced, pid);
}

/// Those that it cannot seize have ended, or were made by a thread already seized, which will tell of them.
void Tracer::State::seize_threads(Traced& traced) {
    for (bool found = true; std::exchange(found, false);) {
        for (const int tid : thread_ids(traced.process->pid)) {
            if (tracees.contains(tid) || !seize(tid)) continue;
            if (add_thread(traced, tid).held()) request_trap(tid);
            found = true;
        }
    }
}

std::vector<int> Tracer::State::chosen(int pid) const {
    if (pid != 0 && !processes.contains(pid)) fail("process {} is not being measured", pid);
    std::vector<int> ids;
    for (const auto& [id, traced] : processes)
        if (pid == 0 || pid == id) ids.push_back(id);
    return ids;
}

void Tracer::pause(int pid) {
    for (const int id : state_->chosen(pid)) {
        State::Traced& traced = state_->processes.at(id);
        traced.pause = hold(*traced.process);
        if (traced.measured) state_->sink.set_state(traced.process->task, TaskState::paused);
    }
}

void Tracer::resume(int pid) {
    for (const int id : state_->chosen(pid)) {
        State::Traced& traced = state_->processes.at(id);
        if (std::exchange(traced.pause, nullptr) && traced.measured)
            state_->sink.set_state(traced.process->task, TaskState::running);
    }
}

void Tracer::detach(int pid) {
    resume(pid);
    // Processes may fork while others are being let go.
    for (std::vector<int> ids = state_->chosen(pid); !ids.empty();
         ids = pid == 0 ? state_->chosen(0) : std::vector<int>()) {
        for (const int id : ids) {
            for (ProcessObserver* const observer : state_->observers)
                if (Process* const process = find(id)) observer->detaching(*process);
            if (!state_->processes.contains(id)) continue;
            const Hold held = hold(*state_->processes.at(id).process);
            await_standstill(id, detach_patience);
            if (state_->processes.contains(id)) state_->let_go(state_->processes.at(id));
        }
    }
}

void Tracer::State::let_go(Traced& traced) {
    const Process& process = *traced.process;
    const std::vector<int> ids = ids_of(process);
    const bool transferring = std::ranges::any_of(ids, [&](int tid) {
        const auto registers = get_registers(tid);
        return !registers || registers->rip - traced.transfer_code < SpareCode::transfer_size;
    });
    try {
        if (traced.transfer_code != 0 && !transferring)
            process.write(traced.transfer_code, std::array<std::uint8_t, SpareCode::transfer_size>{});
    } catch (const Error&) {
        // It has ended.
    }
    for (const int tid : ids) {
        const bool standing = tracees.at(tid).standing;
        end_thread(tid, Ending::detach);
        if (standing)
            detach_thread(tid);
        else
            leaving.insert(tid);
    }
    end_process(traced, Ending::detach);
    parents.erase(process.pid);
    processes.erase(int{process.pid});
}

std::vector<Process*> Tracer::processes() const {
    std::vector<Process*> all;
    for (const auto& [pid, traced] : state_->processes)
        if (traced.measured) all.push_back(traced.process.get());
    return all;
}

Process* Tracer::find(int pid) const {
    const auto found = state_->processes.find(pid);
    return found != state_->processes.end() && found->second.measured ? found->second.process.get() : nullptr;
}

bool Tracer::refresh_modules(Process& process) { return process.space.refresh(process.any_thread(), state_->modules); }

void Tracer::interrupt(Thread& thread, std::function<void(Thread&, const Registers&)> stopped) {
    const auto found = state_->tracees.find(thread.tid);
    if (found == state_->tracees.end()) return;
    found->second.on_stop.push_back(std::move(stopped));
    request_trap(thread.tid);
}

void Tracer::set_gait(Thread& thread, Gait gait) { state_->tracees.at(thread.tid).gait = gait; }

Tracer::Hold Tracer::hold(Thread& thread) {
    State::Tracee& tracee = state_->tracees.at(thread.tid);
    if (Hold held = tracee.hold.lock()) return held;
    if (!tracee.held()) request_trap(thread.tid);
    Hold held = make_hold([state = state_.get(), tid = thread.tid] { state->release(tid); });
    tracee.hold = held;
    return held;
}

Tracer::Hold Tracer::hold(Process& process) {
    State::Traced& traced = state_->processes.at(process.pid);
    if (Hold held = traced.hold.lock()) return held;
    for (const int tid : ids_of(process))
        if (!state_->tracees.at(tid).held()) request_trap(tid);
    Hold held = make_hold([state = state_.get(), pid = process.pid] {
        if (const auto found = state->processes.find(pid); found != state->processes.end())
            for (const int tid : ids_of(*found->second.process)) state->release(tid);
    });
    traced.hold = held;
    return held;
}

void Tracer::State::release(int tid) {
    const auto found = tracees.find(tid);
    if (found != tracees.end() && found->second.standing && !found->second.held()) leave_trap(found->second);
}

bool Tracer::await_standstill(int pid, Nanos patience) {
    State& state = *state_;
    const Nanos deadline = now() + patience;
    look_for_stops();
    for (;;) {
        const auto found = state.processes.find(pid);
        if (found == state.processes.end()) return false;
        std::vector<int> moving = ids_of(*found->second.process);
        std::erase_if(moving, [&](int tid) { return state.tracees.at(tid).standing; });
        if (moving.empty()) {
            if (std::exchange(found->second.all_seized, true)) return true;
            // A thread that was being made as its maker was seized can have slipped through.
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
            await_news(deadline);
        if (!heard && now() >= deadline) return false;
    }
}

void Tracer::let_run(Nanos time) {
    const Nanos end = now() + time;
    do state_->handle_all_stops();
    while (await_news(end));
    look_for_stops();
}

void Tracer::retrapped(const Stop& stop) {
    collect_stop(stop.tid);
    state_->tracees.at(stop.tid).in_job_stop = stop.kind == Stop::Kind::job_stop;
}

void Tracer::look_for_stops() { state_->look_soon(); }

} // namespace pleat
