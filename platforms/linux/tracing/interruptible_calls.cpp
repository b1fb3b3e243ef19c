#include "platforms/linux/tracing/interruptible_calls.hpp"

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

constexpr long futex_wait_call = 455; // since Linux 6.7

/// The kernel restarts these, or they fail with EINTR before they have had any effect. Their timeouts are absolute,
/// or are kept up to date by the kernel.
constexpr long restartable_calls[] = {SYS_futex,          SYS_futex_waitv,
                                      futex_wait_call,    SYS_restart_syscall,
                                      SYS_ppoll,          SYS_select,
                                      SYS_pselect6,       SYS_pause,
                                      SYS_rt_sigsuspend,  SYS_wait4,
                                      SYS_waitid,         SYS_flock,
                                      SYS_fcntl,          SYS_msgrcv,
                                      SYS_msgsnd,         SYS_semop,
                                      SYS_mq_timedsend,   SYS_mq_timedreceive,
                                      SYS_open,           SYS_openat,
                                      SYS_openat2,        SYS_tee,
                                      SYS_vmsplice,       SYS_syslog,
                                      SYS_getrandom,      SYS_io_uring_enter,
                                      SYS_clock_nanosleep};

constexpr TimedCall timed_calls[] = {
    {SYS_epoll_wait, 3, true},
    {SYS_epoll_pwait, 3, true},
    {SYS_epoll_pwait2, 3},
    {SYS_rt_sigtimedwait, 2},
    {SYS_semtimedop, 3},
    {SYS_io_getevents, 4},
    {SYS_io_pgetevents, 4},
    {SYS_poll, 2, true, true},
    {SYS_nanosleep, 0, false, true},
    {SYS_clock_nanosleep, 2, false, true},
    {SYS_futex, 3, false, true},
};

constexpr Transfer transfers[] = {
    {SYS_read, false, buffer},
    {SYS_pread64, false, buffer},
    {SYS_getdents64, false, buffer},
    {SYS_readv, false, vector},
    {SYS_preadv, false, vector},
    {SYS_preadv2, false, vector},
    {SYS_recvfrom, false, buffer, 0, 2, 3},
    {SYS_recvmsg, false, message, 0, 0, 2},
    {SYS_recvmmsg, false, messages, 0, 2, 3},
    {SYS_accept, false, none},
    {SYS_accept4, false, none},
    {SYS_write, true, buffer},
    {SYS_pwrite64, true, buffer},
    {SYS_writev, true, vector},
    {SYS_pwritev, true, vector},
    {SYS_pwritev2, true, vector},
    {SYS_sendto, true, buffer, 0, 2, 3},
    {SYS_sendmsg, true, message, 0, 0, 2},
    {SYS_sendmmsg, true, messages, 0, 2, 3},
    {SYS_connect, true, none},
    {SYS_sendfile, true, count, 0, 3},
    {SYS_copy_file_range, true, count, 2, 4},
    {SYS_splice, true, count, 2, 4},
};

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

const TimedCall* TimedCall::find(const SystemCall& call) {
    // The futex's other waits have absolute timeouts.
    if (call.number == SYS_futex && (static_cast<int>(call.arguments[1]) & FUTEX_CMD_MASK) != FUTEX_WAIT)
        return nullptr;
    if (call.number == SYS_clock_nanosleep && call.arguments[1] & TIMER_ABSTIME) return nullptr;
    const auto* const found = std::ranges::find(timed_calls, call.number, &TimedCall::number);
    return found == std::end(timed_calls) ? nullptr : found;
}

const Transfer* Transfer::find(const SystemCall& call) {
    const auto* const found = std::ranges::find(transfers, call.number, &Transfer::number);
    return found == std::end(transfers) ? nullptr : found;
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
    if (!transfer) return TimedCall::find(call) || std::ranges::count(restartable_calls, call.number) > 0;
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
