#pragma once

#include "common/descriptor.hpp"

#include <cstdint>
#include <functional>
#include <linux/perf_event.h>
#include <memory>
#include <span>
#include <vector>

namespace pleat {

/// One of the kernel's performance events on one thread, with a ring for its samples.
class PerfEvent {
public:
    /// Takes in the kernel's work for the thread where that is allowed. Null, with errno set, if it is refused.
    /// `ring_pages` is a power of two, or 0 for an event that only counts.
    static std::unique_ptr<PerfEvent> open(perf_event_attr attributes, int tid, std::size_t ring_pages);
    ~PerfEvent();

    struct Count {
        std::int64_t events = 0;
        bool extrapolated = false; ///< the counter was shared with other events
    };
    Count count() const;
    /// Calls back with the fields of each new sample.
    void drain(const std::function<void(std::span<const std::uint64_t>)>& sample);

private:
    PerfEvent(Descriptor descriptor, std::span<std::uint8_t> mapping);

    Descriptor descriptor_;
    std::span<std::uint8_t> mapping_;
};

} // namespace pleat
