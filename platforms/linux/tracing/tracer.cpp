#include "common/error.hpp"
#include "platforms/linux/tracing/seccomp.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/linux/tracing/tracer_state.hpp"
#include "platforms/linux/tracing/waits.hpp"

#include <sys/syscall.h>
#include <thread>

namespace pleat {
namespace {

constexpr Nanos detach_patience = 2 * second;
/// Our exit lets all threads go without a stop, and it usually follows a detach from everything within this time.
constexpr Nanos time_to_exit = second;

} // namespace

Tracer::Tracer(EventLoop& loop, Sink& sink, ModuleCache& modules) : state_(new State(*this, loop, sink, modules)) {}

Tracer::~Tracer() {
    for (auto& [pid, traced] : state_->processes) traced.pause.reset();
}

void Tracer::observe(ProcessObserver& observer) { state_->observers.push_back(&observer); }

void Tracer::attach(int pid) {
    if (const auto found = state_->processes.find(pid); found == state_->processes.end()) {
        if (!state_->attach_process(pid, false)) explain_refusal(pid, errno);
    } else if (found->second.leaving) {
        fail("{} ({}) is still being let go; try again in a moment", process_name(pid), pid);
    }
}

void Tracer::adopt(int pid) {
    if (state_->processes.contains(pid)) return state_->sink.tasks().live();
    if (!seize(pid)) explain_refusal(pid, errno);
    State::Traced& traced = state_->add_process(pid);
    traced.measured = false;
    traced.process->inherits_our_filters = Seccomp::inherits_ours(pid);
    state_->add_thread(traced, pid);
}

std::vector<int> Tracer::State::chosen(int pid) const {
    std::vector<int> ids;
    for (const auto& [id, traced] : processes)
        if ((pid == 0 || pid == id) && !traced.leaving) ids.push_back(id);
    if (pid != 0 && ids.empty()) fail("process {} is not being measured", pid);
    return ids;
}

void Tracer::detach(int pid) {
    State& state = *state_;
    resume(pid);
    const auto can_stop = [&](int id) {
        const auto is_unstoppable = [](auto& entry) {
            return check_before_stop(entry.second).state == StopCheck::State::unstoppable;
        };
        const auto found = state.processes.find(id);
        if (found == state.processes.end() || !found->second.measured) return true;
        Process& process = *found->second.process;
        const auto changes_it = [&](const ProcessObserver* observer) { return observer->has_changed_code(process); };
        return std::ranges::none_of(state.observers, changes_it) ||
               std::ranges::none_of(process.threads, is_unstoppable);
    };
    const auto has_no_work = [](const auto& entry) {
        return entry.second.on_trap.empty() || entry.second.traced->leaving;
    };
    // Processes may fork while others are being let go.
    for (std::vector<int> ids = state.chosen(pid); !ids.empty();
         ids = pid == 0 ? state.chosen(0) : std::vector<int>()) {
        const Nanos deadline = now() + detach_patience;
        for (const int id : ids) {
            state.serve_until(deadline, [&] { return can_stop(id); });
            for (ProcessObserver* const observer : state.observers)
                if (Process* const process = find(id)) observer->detaching(*process);
        }
        state.serve_until(now() + detach_patience, [&] { return std::ranges::all_of(state.tracees, has_no_work); });
        for (const int id : ids)
            if (state.processes.contains(id)) state.start_leaving(state.processes.at(id), pid == 0 ? time_to_exit : 0);
    }
    if (pid != 0) state.serve_until(now() + detach_patience, [&] { return !state.processes.contains(pid); });
}

void Tracer::release_by_exit() {
    State& state = *state_;
    if (state.tracees.empty()) return;
    // A stop that comes before our end gets no repair, and freeing a process takes milliseconds. So this thread, which
    // is the tracer, ends first.
    std::thread([tracer = pthread_self()] {
        pthread_join(tracer, nullptr);
        _exit(0);
    }).detach();
    const auto awaits_repair = [](const auto& entry) { return entry.second.wait_began || entry.second.awaits_trap; };
    constexpr Nanos patience = 100 * millisecond;
    state.serve_until(now() + patience,
                      [&] { return std::ranges::none_of(state.tracees, awaits_repair) && !peek_stop(any_tracee); });
    syscall(SYS_exit, 0);
}

void Tracer::State::start_leaving(Traced& traced, Nanos delay) {
    const int pid = traced.process->pid;
    const std::vector<int> ids = ids_of(*traced.process);
    // Observers are told of the detach at once. The threads stay traced until their next trap, and may still need
    // repairs.
    std::vector<std::pair<Thread, Tracee>> staying;
    for (const int tid : ids) {
        const Tracee& tracee = tracees.at(tid);
        if (tracee.thread->traced) staying.emplace_back(*tracee.thread, tracee);
        end_thread(tid, Ending::detach);
    }
    end_process(traced, Ending::detach);
    traced.measured = false;
    traced.leaving = true;
    traced.leaves_at = now() + delay;
    polled.erase(pid);
    if (staying.empty()) processes.erase(pid);
    for (const auto& [thread, former] : staying) {
        Tracee& tracee = add_thread(traced, thread.tid);
        tracee.thread->last_wait = thread.last_wait;
        tracee.in_trap = former.in_trap;
        tracee.wait_began = former.wait_began;
        tracee.own_mask = former.own_mask;
        tracee.awaits_trap = former.awaits_trap;
        tracee.children = former.children;
        tracee.switches_at_resume = former.switches_at_resume;
        deferred.insert(thread.tid);
    }
    for (const auto& [thread, former] : staying)
        if (former.in_trap) leave_trap(tracees.at(thread.tid));
    retry_timer.at(now() + delay, [this] { retry_stops(); });
}

/// For a thread in a trap.
void Tracer::State::detach_now(Tracee& tracee) {
    const int tid = tracee.thread->tid;
    const Process& process = *tracee.thread->process;
    tracee.restore_mask();
    end_thread(tid, Ending::detach);
    detach_thread(tid);
    if (!process.threads.empty()) return;
    forget_creator(process.pid);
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

void Tracer::load_modules(Process& process) {
    if (process.space.modules().empty()) refresh_modules(process);
}

void Tracer::set_resume_mode(Thread& thread, ResumeMode resume_mode) {
    state_->tracees.at(thread.tid).resume_mode = resume_mode;
}

void Tracer::retrapped(const Stop& stop) {
    collect_stop(stop.tid);
    state_->tracees.at(stop.tid).in_group_stop = stop.kind == Stop::Kind::group_stop;
}

void Tracer::look_for_stops() { state_->look_soon(); }

} // namespace pleat
