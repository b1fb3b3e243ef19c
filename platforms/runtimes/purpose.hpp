#pragma once

#include <cstdint>
#include <string_view>

// A system call does not tell why a thread waits, and a thread that spins makes none. The names of the procedures that
// it is in often do: those of MPI, OpenMP, glibc's locks, Go's scheduler, and C++'s and Rust's libraries.
//
// A name that is not known here says nothing, and the thread is judged by its system call alone.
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

} // namespace pleat
