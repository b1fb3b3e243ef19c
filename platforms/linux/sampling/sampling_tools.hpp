#pragma once

#include "platforms/linux/sampling/cpu_timers.hpp"
#include "platforms/linux/sampling/process_runtimes.hpp"
#include "platforms/linux/sampling/thread_pools.hpp"

namespace pleat {

/// What all watched threads work with.
struct SamplingTools {
    /// Time that waits for its stack to be named or its places to be read.
    struct PendingTime {
        TaskId thread = 0;
        Stack stack;
        SampledTime time;
        bool is_credited = false; ///< so it is only to be sent
        Span span{};              ///< set once it has missed its tick
    };

    /// To the metrics that the stack counts for. A stack on a processor is also sent.
    void credit(TaskId thread, Stack stack, SampledTime time) { take({thread, std::move(stack), time}); }
    void send_stack(TaskId thread, Stack stack, SampledTime time) { take({thread, std::move(stack), time, true}); }
    /// Names and reads what those two have put off. It may yield. So that the tick is not held up, what takes long is
    /// left for a later call and backdated, unless its thread has ended.
    void settle_pending();
    void thread_ended(TaskId thread);
    ProcessRuntimes& runtimes_of(const Process& process);

    Sink& sink;
    Unwinder unwinder;
    Profile profile;
    CpuTimers timers;
    Nanos processor_time = 0; ///< of all threads, as counted since the last round
    /// Longer than usual where so many threads run at once that their stops would keep us busy.
    Nanos timer_period = CpuTimers::usual_period;
    /// So few threads are awake that lightly loaded ones take no perf event from a busy one.
    bool has_spare_events = false;
    ThreadPools pools{};
    std::vector<PendingTime> pending{};
    bool is_pending_for_ended = false;
    Nanos settled = now();
    std::map<TaskId, ProcessRuntimes> runtimes{}; ///< by process

private:
    void take(PendingTime time);
    /// Returns whether its frames are named and their places read. Otherwise that has begun.
    bool prepare(Stack& stack, bool waits_for_names);
    void settle(const PendingTime& time);
};

} // namespace pleat
