#include "platforms/runtimes/purpose.hpp"

#include "common/text/text.hpp"

#include <algorithm>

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
    return contains_any(name,
                        {"barrier", "latch", "future", "mutex", "rwlock", "__kmp_suspend", "objectmonitor::enter"})
               ? Purpose::synchronising
               : Purpose::other;
}

} // namespace pleat
