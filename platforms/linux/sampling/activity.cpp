#include "platforms/linux/sampling/activity.hpp"

#include "common/text.hpp"

#include <array>
#include <charconv>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool contains_any(std::string_view name, std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != name.npos; });
}

Purpose purpose_in_mpi(std::string_view call) {
    // Whole names, since programs have an mpi_test or mpi_send_halo of their own.
    constexpr std::string_view waiting =
        " wait waitall waitany waitsome test testall testany testsome recv mrecv send ssend rsend sendrecv"
        " sendrecv_replace probe iprobe mprobe improbe barrier bcast reduce allreduce reduce_scatter"
        " reduce_scatter_block scan exscan gather gatherv allgather allgatherv scatter scatterv alltoall alltoallv"
        " alltoallw neighbor_allgather neighbor_allgatherv neighbor_alltoall neighbor_alltoallv neighbor_alltoallw"
        " win_fence win_lock win_lock_all win_unlock win_unlock_all win_flush win_flush_all win_wait win_start"
        " win_complete win_create win_allocate win_free comm_split comm_dup comm_create cart_create finalize ";
    if (call.starts_with("file_")) return Purpose::parallel_io;
    call = call.substr(0, call.find_last_not_of('_') + 1);
    return waiting.find(' ' + std::string(call) + ' ') != waiting.npos ? Purpose::messaging : Purpose::other;
}

/// A timed call that a stop has cut in two loses its number, but keeps its arguments. It is a sleep, a futex or a poll.
Activity activity_of_restarted(std::uint64_t first, std::uint64_t second) {
    constexpr std::uint64_t lowest_pointer = 1 << 16;
    if (first < lowest_pointer || second == 0 || second >= lowest_pointer) return Activity::idle;
    const auto operation = static_cast<int>(second) & FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ? Activity::sync_wait : Activity::io_wait;
}

} // namespace

Purpose purpose_of(std::string_view procedure) {
    const std::string name = lower_case(procedure.substr(0, 64));
    if (starts_with_any(name, {"mpi_", "pmpi_"}))
        return purpose_in_mpi(std::string_view(name).substr(name.find('_') + 1));
    // Some of MPI's calls end in a jump to these.
    if (starts_with_any(name, {"opal_progress", "ompi_request_default_wait"})) return Purpose::messaging;
    if (starts_with_any(name, {"pthread_spin_lock", "sched_yield", "__lll_lock_wait", "__gi___lll_lock_wait",
                               "gomp_barrier", "gomp_team_barrier_wait", "gomp_mutex_lock_slow", "__kmp_wait",
                               "__kmp_yield", "__kmp_fork_barrier"}))
        return Purpose::busy_waiting;
    if (name.starts_with("runtime.futex")) return Purpose::parking;
    if (name.starts_with("pthread_cond_") || contains_any(name, {"::condvar::wait", "::thread::park"}))
        return Purpose::condition;
    return contains_any(name, {"barrier", "latch", "future", "mutex", "rwlock", "__kmp_suspend"})
               ? Purpose::synchronising
               : Purpose::other;
}

std::optional<BlockedCall> BlockedCall::parse(std::string_view line) {
    BlockedCall call;
    auto [next, error] = std::from_chars(line.begin(), line.end(), call.number);
    if (error != std::errc()) return std::nullopt;
    std::array<std::uint64_t, 8> words{};
    std::size_t count = 0;
    constexpr std::string_view separator = " 0x";
    while (count < words.size() && std::string_view(next, line.end()).starts_with(separator))
        next = std::from_chars(next + separator.size(), line.end(), words[count++], 16).ptr;
    if (count < 2 || words[count - 1] == 0) return std::nullopt;
    return BlockedCall{call.number,      words[0],         words[1],
                       words[count - 2], words[count - 1], (words[1] | words[2] | words[3]) == 0};
}

Activity BlockedCall::activity() const {
    switch (number) {
    case SYS_futex:
    case SYS_futex_waitv:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_flock:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend: return Activity::sync_wait;
    case SYS_fcntl:
        return second_argument == F_SETLKW || second_argument == F_OFD_SETLKW ? Activity::sync_wait : Activity::io_wait;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_vfork:
    case SYS_clone:
    case SYS_clone3:
    case SYS_exit:
    case SYS_exit_group: return Activity::idle;
    case SYS_restart_syscall: return activity_of_restarted(first_argument, second_argument);
    case SYS_select:
    case SYS_pselect6: return static_cast<int>(first_argument) == 0 || lacks_sets ? Activity::idle : Activity::io_wait;
    case SYS_poll:
    case SYS_ppoll: return static_cast<unsigned>(second_argument) == 0 ? Activity::idle : Activity::io_wait;
    default: return changes_memory_map() ? Activity::sync_wait : Activity::io_wait;
    }
}

bool BlockedCall::polls() const {
    constexpr std::array<long, 7> calls{SYS_poll,       SYS_ppoll,       SYS_select,      SYS_pselect6,
                                        SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2};
    return std::ranges::count(calls, number) > 0 || (number == SYS_restart_syscall && activity() == Activity::io_wait);
}

bool BlockedCall::changes_memory_map() const {
    constexpr std::array<long, 6> calls{SYS_mmap, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_brk, SYS_madvise};
    return std::ranges::count(calls, number) > 0;
}

bool BlockedCall::invites_switch() const {
    // Asking for its processor time makes the scheduler notice that a thread's turn is over.
    constexpr std::array<long, 4> calls{SYS_futex, SYS_restart_syscall, SYS_clock_gettime, SYS_getrusage};
    return polls() || activity() == Activity::idle || std::ranges::count(calls, number) > 0;
}

} // namespace pleat
