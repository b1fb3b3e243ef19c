#pragma once

#include "platforms/linux/tracing/blocking_calls.hpp"
#include "platforms/linux/tracing/call_chain.hpp"
#include "platforms/linux/tracing/tracer.hpp"

namespace pleat {

/// The most bytes that the kernel moves in one call.
constexpr std::uint64_t largest_transfer = 0x7fff'f000;

/// A call that a thread in a trap is on its way out of.
struct InterruptedCall {
    Tracer& tracer;
    Thread& thread;
    SystemCall call;
    long result = 0; ///< what it has done so far, or a Restart
    Nanos began = 0;

    bool has_failed() const { return result < 0; }
    Nanos time_left(Nanos timeout) const { return std::max<Nanos>(began + timeout - now(), 0); }
};

inline std::uint64_t in_milliseconds(Nanos time) {
    return static_cast<std::uint64_t>(std::min<Nanos>((time + millisecond - 1) / millisecond, INT32_MAX));
}

/// Adds the steps, if any, that do what the call would still have done by itself. Nothing tells whether a short count
/// came from the interruption, so they never wait where the call would not have.
void add_rest_of_transfer(CallChain& chain, const InterruptedCall& cut, const Transfer& transfer);

} // namespace pleat
