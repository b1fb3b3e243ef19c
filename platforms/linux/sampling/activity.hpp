#pragma once

#include "common/launchers.hpp"
#include "platforms/linux/tracing/system_call.hpp"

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

/// What a thread that is blocked in this call is doing.
Activity activity_of(const SystemCall& call);
/// Whether it waits for any of a set of descriptors.
bool polls(const SystemCall& call);
/// Such a call blocks only for the lock on the process's memory map.
bool changes_memory_map(const SystemCall& call);

} // namespace pleat
