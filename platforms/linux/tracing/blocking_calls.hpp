#pragma once

#include "platforms/linux/tracing/system_call.hpp"

// What is known of each system call that can block: what it waits for, and what a pending signal does to it, and so
// what a ptrace stop does. The tracer and the sampler both go by one table.
//
// The table comes from the kernel's source, 6.1 and 6.12: every place in fs/, mm/, ipc/, io_uring/, kernel/, net/,
// drivers/char/{mem,random}.c and drivers/tty/ that tests signal_pending() or sleeps in TASK_INTERRUPTIBLE. A thread
// that sleeps so in any other call is not stopped, and is taken to wait for I/O.
namespace pleat {

enum class WaitKind : std::uint8_t {
    io,
    descriptors, ///< any of a set, as in poll
    lock,        ///< a futex, a semaphore, a file lock or a message queue
    memory_map,  ///< the kernel's lock on the process's mappings
    idle,        ///< time, a signal or a child
};

/// For a thread that is blocked in the call.
WaitKind wait_kind(const SystemCall& call);

/// A call with a relative timeout among its arguments, which starts afresh when the call is made again.
struct TimedCall {
    std::size_t argument;
    bool in_milliseconds = false; ///< or else a pointer to a timespec
    /// restart_syscall keeps its end, if the thread may make that call.
    bool kernel_keeps_end = false;

    static const TimedCall* find(const SystemCall& call);
};

/// A call that moves data, and returns what it has moved so far if a signal comes.
struct Transfer {
    enum class Form : std::uint8_t {
        none,     ///< it only waits, as accept does
        buffer,   ///< an address and a size follow the descriptor
        vector,   ///< iovecs and their number
        message,  ///< a msghdr
        messages, ///< mmsghdrs and their number
        count,    ///< between two descriptors, whose offsets the kernel moves on
    };

    bool sends;
    Form form;
    std::size_t descriptor = 0; ///< the index of that argument, like the following
    std::size_t size = 2;
    std::optional<std::size_t> message_flags{};

    static const Transfer* find(const SystemCall& call);
};

/// What a descriptor stands for.
enum class FileKind : std::uint8_t {
    regular, ///< folders and disks too
    pipe,
    socket,
    terminal,
    endless, ///< /dev/zero, /dev/urandom and the like
    records, ///< eventfd, /dev/kmsg, /dev/fuse and others that return whatever there is, and have no timeout
    unknown,
};

FileKind file_kind(int tid, std::uint64_t descriptor);

/// Whether the call, in which the thread sleeps, ends as it would have if it is interrupted and then repaired.
bool can_be_repaired(const Thread& thread, const SystemCall& call);
/// Whether a repair may need to know when the call began to wait.
bool may_time_out(const SystemCall& call);

} // namespace pleat
