#pragma once

#include "common/launchers.hpp"
#include "common/source.hpp"

#include <optional>

namespace pleat {

/// What a procedure's name says of a thread that is in it.
enum class Purpose : std::uint8_t {
    other,
    busy_waiting, ///< in its own code it only waits for other threads
    messaging,    ///< in it and its callees, a thread waits for other ranks
    parallel_io,
    condition,     ///< it waits on a condition variable, be that for work or for another thread
    synchronising, ///< a condition variable that it waits on is part of a lock, a barrier or a result
    parking,       ///< a runtime's thread waits here for work
};

Purpose purpose_of(std::string_view procedure);

/// A line of /proc/PID/task/TID/syscall for a thread that is not running.
struct BlockedCall {
    long number = -1; ///< -1: in a page fault
    std::uint64_t first_argument = 0;
    std::uint64_t second_argument = 0;
    std::uint64_t sp = 0;
    std::uint64_t pc = 0;
    bool lacks_sets = false; ///< the second to fourth arguments, which are the sets of `select`, are null

    static std::optional<BlockedCall> parse(std::string_view line);
    Activity activity() const;
    /// Whether it waits for any of a set of descriptors.
    bool polls() const;
    /// Such a call blocks only for the lock on the process's memory map.
    bool changes_memory_map() const;
    /// Whether threads lose their processor in the call far more often than the time that it takes would explain.
    bool invites_switch() const;
};

} // namespace pleat
