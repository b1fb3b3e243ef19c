#include "platforms/linux/tracing/discovery.hpp"

#include "platforms/linux/proc/growth.hpp"
#include "platforms/linux/tracing/targets.hpp"

namespace pleat {
namespace {

// Libraries are mostly loaded early, so the maps are read ever more seldom as a process grows older.
constexpr Nanos first_look = 10 * millisecond;
constexpr Nanos longest_interval = 5 * second;

} // namespace

Discovery::Discovery(Tracer& tracer, Sink& sink) : tracer_(tracer), sink_(sink) { tracer.observe(*this); }

void Discovery::collect() {
    std::erase_if(unannounced_threads_,
                  [&](const auto& thread) { return !sink_.rename(thread.second, thread_name(thread.first), -1); });
    const Nanos time = now();
    for (auto& [process, schedule] : schedules_) {
        if (time < schedule.next) continue;
        clockid_t clock = CLOCK_MONOTONIC;
        clock_getcpuclockid(process->pid, &clock);
        if (growth(schedule.cpu_time, read_clock(clock)) != 0) tracer_.refresh_modules(*process);
        schedule.next = time + std::min(time - schedule.started, longest_interval);
    }
}

void Discovery::process_started(Process& process, Process*) { schedules_[&process] = {now(), now() + first_look}; }

void Discovery::process_ending(Process& process, Ending) { schedules_.erase(&process); }

void Discovery::thread_started(Thread& thread) {
    if (thread.tid != thread.process->pid) unannounced_threads_[thread.tid] = thread.task;
}

void Discovery::thread_ending(Thread& thread, Ending) {
    if (unannounced_threads_.erase(thread.tid) > 0) sink_.rename(thread.task, thread_name(thread.tid), -1);
}

} // namespace pleat
