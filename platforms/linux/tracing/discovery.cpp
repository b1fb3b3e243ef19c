#include "platforms/linux/tracing/discovery.hpp"

namespace pleat {
namespace {

// Libraries are mostly loaded early, so the maps are read ever more seldom as a process grows older.
constexpr Nanos first_look = 10 * millisecond;
constexpr Nanos longest_interval = 5 * second;

} // namespace

Discovery::Discovery(Tracer& tracer) : tracer_(tracer) { tracer.observe(*this); }

void Discovery::collect() {
    const Nanos time = now();
    for (auto& [process, schedule] : schedules_) {
        if (time < schedule.next) continue;
        if (schedule.clock.advance() != 0) tracer_.refresh_modules(*process);
        schedule.next = time + std::min(time - schedule.started, longest_interval);
    }
}

void Discovery::process_started(Process& process, Process*) {
    schedules_.insert_or_assign(&process, Schedule{now(), now() + first_look, ProcessClock(process.pid)});
}

void Discovery::process_ending(Process& process, Ending) { schedules_.erase(&process); }

} // namespace pleat
