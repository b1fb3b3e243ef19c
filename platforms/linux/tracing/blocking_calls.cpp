#include "platforms/linux/tracing/blocking_calls.hpp"

#include "platforms/linux/tracing/seccomp.hpp"

#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <linux/futex.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

namespace pleat {
namespace {

using enum Transfer::Form;
using enum WaitKind;

constexpr long futex_wait_call = 455; // since Linux 6.7

/// Whether the kernel restarts the call as it was, or it fails with EINTR before it has had any effect. Such a call's
/// timeout is absolute or is kept up to date by the kernel, except where it is a TimedCall.
enum Restarting : bool { no_restart, restarts };

struct BlockingCall {
    long number;
    WaitKind kind;
    Restarting restarting = no_restart;
    std::optional<TimedCall> timed{};
    std::optional<Transfer> transfer{};
};

constexpr BlockingCall moving(long number, Transfer transfer) { return {number, io, no_restart, {}, transfer}; }

constexpr BlockingCall blocking_calls[] = {
    // Locks and queues.
    {SYS_futex, lock, restarts, TimedCall{3, false, true}},
    {SYS_futex_waitv, lock, restarts},
    {futex_wait_call, lock, restarts},
    {SYS_flock, lock, restarts},
    {SYS_semop, lock, restarts},
    {SYS_semtimedop, lock, no_restart, TimedCall{3}},
    {SYS_msgrcv, lock, restarts},
    {SYS_msgsnd, lock, restarts},
    {SYS_mq_timedsend, lock, restarts},
    {SYS_mq_timedreceive, lock, restarts},
    {SYS_mmap, memory_map},
    {SYS_munmap, memory_map},
    {SYS_mprotect, memory_map},
    {SYS_mremap, memory_map},
    {SYS_brk, memory_map},
    {SYS_madvise, memory_map},
    // Time, signals and children.
    {SYS_nanosleep, idle, no_restart, TimedCall{0, false, true}},
    {SYS_clock_nanosleep, idle, restarts, TimedCall{2, false, true}},
    {SYS_rt_sigtimedwait, idle, no_restart, TimedCall{2}},
    {SYS_pause, idle, restarts},
    {SYS_rt_sigsuspend, idle, restarts},
    {SYS_wait4, idle, restarts},
    {SYS_waitid, idle, restarts},
    {SYS_vfork, idle},
    {SYS_clone, idle},
    {SYS_clone3, idle},
    {SYS_exit, idle},
    {SYS_exit_group, idle},
    // Sets of descriptors.
    {SYS_poll, descriptors, no_restart, TimedCall{2, true, true}},
    {SYS_ppoll, descriptors, restarts},
    {SYS_select, descriptors, restarts},
    {SYS_pselect6, descriptors, restarts},
    {SYS_epoll_wait, descriptors, no_restart, TimedCall{3, true}},
    {SYS_epoll_pwait, descriptors, no_restart, TimedCall{3, true}},
    {SYS_epoll_pwait2, descriptors, no_restart, TimedCall{3}},
    // Other I/O.
    {SYS_open, io, restarts},
    {SYS_openat, io, restarts},
    {SYS_openat2, io, restarts},
    {SYS_fcntl, io, restarts},
    {SYS_tee, io, restarts},
    {SYS_vmsplice, io, restarts},
    {SYS_syslog, io, restarts},
    {SYS_getrandom, io, restarts},
    {SYS_io_uring_enter, io, restarts},
    {SYS_restart_syscall, io, restarts},
    {SYS_io_getevents, io, no_restart, TimedCall{4}},
    {SYS_io_pgetevents, io, no_restart, TimedCall{4}},
    moving(SYS_read, {false, buffer}),
    moving(SYS_pread64, {false, buffer}),
    moving(SYS_getdents64, {false, buffer}),
    moving(SYS_readv, {false, vector}),
    moving(SYS_preadv, {false, vector}),
    moving(SYS_preadv2, {false, vector}),
    moving(SYS_recvfrom, {false, buffer, 0, 2, 3}),
    moving(SYS_recvmsg, {false, message, 0, 0, 2}),
    moving(SYS_recvmmsg, {false, messages, 0, 2, 3}),
    moving(SYS_accept, {false, none}),
    moving(SYS_accept4, {false, none}),
    moving(SYS_write, {true, buffer}),
    moving(SYS_pwrite64, {true, buffer}),
    moving(SYS_writev, {true, vector}),
    moving(SYS_pwritev, {true, vector}),
    moving(SYS_pwritev2, {true, vector}),
    moving(SYS_sendto, {true, buffer, 0, 2, 3}),
    moving(SYS_sendmsg, {true, message, 0, 0, 2}),
    moving(SYS_sendmmsg, {true, messages, 0, 2, 3}),
    moving(SYS_connect, {true, none}),
    moving(SYS_sendfile, {true, count, 0, 3}),
    moving(SYS_copy_file_range, {true, count, 2, 4}),
    moving(SYS_splice, {true, count, 2, 4}),
};

/// What is assumed of any other call.
constexpr BlockingCall unlisted{-1, io};

const BlockingCall& entry_of(const SystemCall& call) {
    const auto* const found = std::ranges::find(blocking_calls, call.number, &BlockingCall::number);
    return found == std::end(blocking_calls) ? unlisted : *found;
}

/// A timed call that a stop has cut in two loses its number, but keeps its arguments. It is a sleep, a futex or a poll.
WaitKind kind_of_restarted(std::uint64_t first, std::uint64_t second) {
    constexpr std::uint64_t lowest_pointer = 1 << 16;
    if (first < lowest_pointer || second == 0 || second >= lowest_pointer) return idle;
    const auto operation = static_cast<int>(second) & FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ? lock : descriptors;
}

FileKind kind_of_device(dev_t device) {
    constexpr std::array<unsigned, 4> zero_full_and_random{5, 7, 8, 9};
    const unsigned driver = major(device);
    if (driver == MEM_MAJOR)
        return std::ranges::count(zero_full_and_random, minor(device)) > 0 ? FileKind::endless : FileKind::records;
    if (driver == MISC_MAJOR || driver == INPUT_MAJOR) return FileKind::records;
    // The ends of pseudo-terminals are not in sysfs.
    if (driver == TTYAUX_MAJOR || driver - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT) return FileKind::terminal;
    std::error_code ignored;
    const auto subsystem =
        std::filesystem::read_symlink(fmt::format("/sys/dev/char/{}:{}/subsystem", driver, minor(device)), ignored);
    return subsystem.filename() == "tty" ? FileKind::terminal : FileKind::unknown;
}

} // namespace

WaitKind wait_kind(const SystemCall& call) {
    const auto& arguments = call.arguments;
    switch (call.number) {
    case SYS_fcntl: return arguments[1] == F_SETLKW || arguments[1] == F_OFD_SETLKW ? lock : io;
    case SYS_restart_syscall: return kind_of_restarted(arguments[0], arguments[1]);
    // Without descriptors, these are sleeps.
    case SYS_select:
    case SYS_pselect6:
        return static_cast<int>(arguments[0]) == 0 || (arguments[1] | arguments[2] | arguments[3]) == 0 ? idle
                                                                                                        : descriptors;
    case SYS_poll:
    case SYS_ppoll: return static_cast<unsigned>(arguments[1]) == 0 ? idle : descriptors;
    default: return entry_of(call).kind;
    }
}

const TimedCall* TimedCall::find(const SystemCall& call) {
    // The futex's other waits have absolute timeouts.
    if (call.number == SYS_futex && (static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK) != FUTEX_WAIT)
        return nullptr;
    if (call.number == SYS_clock_nanosleep && call.arguments[1] & TIMER_ABSTIME) return nullptr;
    const auto& timed = entry_of(call).timed;
    return timed ? &*timed : nullptr;
}

const Transfer* Transfer::find(const SystemCall& call) {
    const auto& transfer = entry_of(call).transfer;
    return transfer ? &*transfer : nullptr;
}

FileKind file_kind(int tid, std::uint64_t descriptor) {
    // Do not query a network file system or FUSE, which could block us.
    struct statx status {};
    const std::string path = fmt::format("/proc/{}/fd/{}", tid, static_cast<int>(descriptor));
    if (statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0) return FileKind::unknown;
    switch (status.stx_mode & S_IFMT) {
    case 0: return FileKind::records;
    case S_IFIFO: return FileKind::pipe;
    case S_IFSOCK: return FileKind::socket;
    case S_IFCHR: return kind_of_device(makedev(status.stx_rdev_major, status.stx_rdev_minor));
    default: return FileKind::regular;
    }
}

bool can_be_repaired(const Thread& thread, const SystemCall& call) {
    const Transfer* const transfer = Transfer::find(call);
    if (!transfer) return TimedCall::find(call) || entry_of(call).restarting == restarts;
    // Nothing can wait for room in a local socket's backlog but connect itself, for the whole of its timeout.
    if (call.number == SYS_connect) return thread.process->read_value<sa_family_t>(call.arguments[1]) != AF_UNIX;
    // On its way out, the call overwrites the size of the room for the descriptors that it may yet receive.
    if (call.number == SYS_recvmsg && call.arguments[2] & MSG_WAITALL)
        return thread.process->read_value<msghdr>(call.arguments[1]).value_or(msghdr{}).msg_control == nullptr;
    const FileKind kind = file_kind(thread.tid, call.arguments[transfer->descriptor]);
    // Their settings have to be asked for, and their timeouts waited for, by other calls.
    if (kind == FileKind::socket || kind == FileKind::terminal) return Seccomp(thread).known();
    return kind != FileKind::unknown;
}

bool may_time_out(const SystemCall& call) {
    return TimedCall::find(call) || Transfer::find(call) || call.number == SYS_io_uring_enter;
}

} // namespace pleat
