#include "platforms/linux/sampling/sampling_tools.hpp"

#include "common/fiber.hpp"

namespace pleat {
namespace {

/// For debug information. It is less than the frontend waits for an answer.
constexpr Nanos longest_wait = 3 * second;
/// Threads that end during a wait leave more to read. What the last turn leaves goes into the next tick.
constexpr int most_turns = 4;

} // namespace

ProcessRuntimes& SamplingTools::runtimes_of(const Process& process) {
    return runtimes.try_emplace(process.task, process, profile, sink).first->second;
}

void SamplingTools::take(PendingTime time) {
    if (!time.stack.unnamed && profile.reader().are_read(time.stack.places))
        settle(time);
    else
        pending.push_back(std::move(time));
}

void SamplingTools::settle(const PendingTime& time) {
    if (!time.is_credited) profile.credit(time.thread, time.stack, time.time.time);
    if (time.is_credited || time.stack.on_cpu()) sink.stack(time.thread, profile.in_full(time.stack), time.time);
}

void SamplingTools::settle_pending() {
    const Yielding yielding(true);
    const Nanos deadline = now() + longest_wait;
    for (int turn = 0; turn < most_turns && !pending.empty() && now() < deadline; ++turn) {
        std::vector<PendingTime> times = std::exchange(pending, {});
        for (PendingTime& time : times) {
            yield_if_due();
            if (const std::shared_ptr<const UnnamedFrames> unnamed = time.stack.unnamed) {
                for (const Address position : unnamed->frames.positions)
                    if (const LoadedModule* const loaded = unnamed->space.module_at(position))
                        loaded->module->await_names();
                time.stack = profile.name(unnamed->space, unnamed->frames, Activity::computing);
                profile.reader().are_read(time.stack.places);
            }
        }
        profile.reader().read_queued(now() + longest_wait);
        for (const PendingTime& time : times) {
            yield_if_due();
            settle(time);
        }
    }
}

} // namespace pleat
