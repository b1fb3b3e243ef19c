#pragma once

#include "platforms/linux/sampling/perf_event.hpp"
#include "platforms/linux/unwinding/unwinder.hpp"

namespace pleat {

/// Has the kernel sample a busy thread, which costs the thread less than a CPU timer's stops do, for as long as that
/// works well.
///
/// Where the kernel hides its own work, or the stack is deeper than the copy, the samples would give time to the wrong
/// procedures. So they are given up when they cover too little of the thread's time, and tried again ever later.
class ClockSamples {
public:
    /// Of the thread's processor time; in step with no usual timer.
    static constexpr Nanos period = 3'331 * microsecond;
    static constexpr std::uint32_t stack_bytes = 32 * 1024;

    /// Whether this host lets us have such events at all.
    static bool are_allowed();
    /// The first event on a host takes the kernel some 10 ms, for which stopped programs would wait. So the first call
    /// has another thread open one that stays. Returns whether that is over.
    static bool are_ready();

    bool active() const { return event_ != nullptr; }
    /// Returns false if it is too soon, or if the kernel or our own limits refuse.
    bool start(int tid);
    /// Closes the event, as when the thread blocks for long. It can be started again at once.
    void stop();
    /// Closes it, and refuses to start again for a time that doubles.
    void give_up();
    void allow_retry() { retry_at_ = 0; }

    /// The thread has used this much processor time.
    void expect(Nanos used);
    /// No samples are due for so much of it.
    void excuse(Nanos used) { shortfall_ -= used; }
    bool fall_short() const { return shortfall_ > 5 * period; }
    /// Returns the processor time that the samples have failed to cover, and resets it.
    Nanos take_shortfall() { return std::exchange(shortfall_, 0); }

    /// `take` gets each new sample's registers and copy of the stack, and returns whether the copy was enough.
    void drain(const std::function<bool(const KnownRegisters&, std::span<const std::uint64_t>)>& take);

private:
    Quota::Share ring_;
    std::unique_ptr<PerfEvent> event_;
    Nanos shortfall_ = 0; ///< processor time that the samples have failed to cover lately
    Nanos retry_at_ = 0;
    Nanos retry_delay_ = second;
};

} // namespace pleat
