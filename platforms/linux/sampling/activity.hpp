#pragma once

#include "common/source.hpp"

#include <optional>

namespace pleat {

/// What a procedure's name says of a thread that is in it.
enum class Purpose : std::uint8_t {
    other,
    busy_waiting, ///< in its own code it only waits for other threads
    messaging,    ///< in it and its callees, a thread waits for other ranks
    parallel_io,
};

Purpose purpose_of(std::string_view procedure);

/// A line of /proc/PID/task/TID/syscall for a thread that is not running.
struct BlockedCall {
    long number = -1; ///< -1: in a page fault
    std::uint64_t first_argument = 0;
    std::uint64_t second_argument = 0;
    std::uint64_t sp = 0;
    std::uint64_t pc = 0;

    static std::optional<BlockedCall> parse(std::string_view line);
    Activity activity() const;
    /// Whether it waits for any of a set of descriptors.
    bool polls() const;
    /// Whether the call does next to nothing but wait.
    bool only_waits() const;
};

} // namespace pleat
