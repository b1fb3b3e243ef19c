#include "platforms/linux/sampling/activity.hpp"

#include "common/text.hpp"

#include <array>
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

Activity activity_of(const SystemCall& call) {
    const auto& arguments = call.arguments;
    const std::uint64_t first_argument = arguments[0], second_argument = arguments[1];
    const bool lacks_sets = (arguments[1] | arguments[2] | arguments[3]) == 0;
    switch (call.number) {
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
    default: return changes_memory_map(call) ? Activity::sync_wait : Activity::io_wait;
    }
}

bool polls(const SystemCall& call) {
    constexpr std::array<long, 7> calls{SYS_poll,       SYS_ppoll,       SYS_select,      SYS_pselect6,
                                        SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2};
    return std::ranges::count(calls, call.number) > 0 ||
           (call.number == SYS_restart_syscall && activity_of(call) == Activity::io_wait);
}

bool changes_memory_map(const SystemCall& call) {
    constexpr std::array<long, 6> calls{SYS_mmap, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_brk, SYS_madvise};
    return std::ranges::count(calls, call.number) > 0;
}

} // namespace pleat
