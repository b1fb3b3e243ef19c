#pragma once

#include "common/descriptor.hpp"
#include "platforms/linux/proc/quota.hpp"

#include <cstdint>
#include <functional>
#include <linux/perf_event.h>
#include <span>

namespace pleat {

/// One of the kernel's performance events on one thread.
class PerfEvent {
public:
    /// Takes in the kernel's work for the thread where that is allowed. Null, with errno set, if it is refused.
    static std::unique_ptr<PerfEvent> open(perf_event_attr attributes, int tid);
    ~PerfEvent();

    /// Makes room for samples, of which there are none without it. `pages` is a power of two. Returns false if no more
    /// memory may be locked.
    bool map_ring(std::size_t pages);
    bool sees_kernel() const { return sees_kernel_; }

    struct Count {
        std::int64_t events = 0;
        bool exact = true; ///< not if the counter was shared with other events, or held up for sampling too fast
    };
    Count count() const;
    /// Calls back with the fields of each new sample.
    void drain(const std::function<void(std::span<const std::uint64_t>)>& sample);

private:
    PerfEvent() = default;

    Quota::Share share_;
    Descriptor descriptor_;
    std::span<std::uint8_t> mapping_;
    bool sees_kernel_ = true;
    bool throttled_ = false;
};

} // namespace pleat
