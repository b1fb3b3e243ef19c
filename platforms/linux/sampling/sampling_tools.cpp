#include "platforms/linux/sampling/sampling_tools.hpp"

#include "common/fiber.hpp"

namespace pleat {
namespace {

constexpr Nanos longest_delay_of_tick = 50 * millisecond;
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

void SamplingTools::thread_ended(TaskId thread) {
    is_pending_for_ended = is_pending_for_ended || std::ranges::count(pending, thread, &PendingTime::thread) > 0;
}

bool SamplingTools::prepare(Stack& stack, bool waits_for_names) {
    if (const std::shared_ptr<const UnnamedFrames> unnamed = stack.unnamed) {
        if (!waits_for_names && !Profile::can_name(unnamed->space, unnamed->frames.positions)) return false;
        for (const Address position : unnamed->frames.positions)
            if (const LoadedModule* const loaded = unnamed->space.module_at(position)) loaded->module->await_names();
        stack = profile.name(unnamed->space, unnamed->frames, Activity::computing);
    }
    return profile.reader().are_read(stack.places);
}

void SamplingTools::settle_pending() {
    const Yielding yielding(true);
    const Nanos begin = now();
    const Span span{std::exchange(settled, begin), begin};
    for (int turn = 0; turn < most_turns && (turn == 0 || is_pending_for_ended); ++turn) {
        const bool must_finish = std::exchange(is_pending_for_ended, false);
        // The times stay in `pending`, where thread_ended() finds them while this yields.
        const std::size_t count = pending.size();
        for (std::size_t index = 0; index < count; ++index) {
            yield_if_due();
            Stack stack = pending[index].stack;
            prepare(stack, must_finish);
            pending[index].stack = std::move(stack);
        }
        profile.reader().read_queued(must_finish ? std::nullopt
                                                 : std::optional(std::min(span.length() / 2, longest_delay_of_tick)));
        std::size_t kept = 0;
        for (std::size_t index = 0; index < count; ++index) {
            yield_if_due();
            PendingTime time = std::move(pending[index]);
            const bool is_late = time.span.length() > 0;
            const bool is_overdue = is_late && begin - time.span.end > PlaceReader::longest_wait;
            if (!prepare(time.stack, must_finish || is_overdue) && !must_finish && !is_overdue) {
                if (!is_late) time.span = span;
                pending[kept++] = std::move(time);
            } else if (is_late) {
                sink.backdate(time.span, [&] { settle(time); });
            } else {
                settle(time);
            }
        }
        pending.erase(pending.begin() + static_cast<std::ptrdiff_t>(kept),
                      pending.begin() + static_cast<std::ptrdiff_t>(count));
    }
}

} // namespace pleat
