#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>

namespace pleat {

using Nanos = std::int64_t;

constexpr Nanos microsecond = 1'000;
constexpr Nanos millisecond = 1'000'000;
constexpr Nanos second = 1'000'000'000;

constexpr double to_seconds(Nanos time) { return static_cast<double>(time) / second; }
constexpr Nanos to_nanos(timespec time) { return time.tv_sec * second + time.tv_nsec; }
constexpr timespec to_timespec(Nanos time) { return {time / second, time % second}; }

/// 0 if there is no such clock.
inline Nanos read_clock(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return to_nanos(time);
}

/// This host's monotonic clock, which a stepped wall clock does not move.
inline Nanos now() { return read_clock(CLOCK_MONOTONIC); }

/// The times from `begin` up to, but not including, `end`.
struct Span {
    Nanos begin = 0;
    Nanos end = 0;

    constexpr Nanos length() const { return std::max<Nanos>(end - begin, 0); }
    constexpr Nanos middle() const { return begin + length() / 2; }
    constexpr Span overlap(Span other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
    bool operator==(const Span&) const = default;
};

} // namespace pleat
