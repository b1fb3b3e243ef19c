#include "platforms/linux/stepping/shared_processor.hpp"

#include <utility>
#include <vector>

namespace pleat {
namespace {

constexpr Nanos quick = 200 * microsecond;
/// Binding costs about as much as it saves in so many traps.
constexpr int streak_to_bind = 8;

} // namespace

bool SharedProcessor::trapped(int tid) {
    Guest& guest = guests_[tid];
    const Nanos time = now();
    guest.streak = time - std::exchange(guest.last_trap, time) < quick ? std::min(guest.streak, streak_to_bind) + 1 : 0;
    Guardian::Ward& ward = guardian_.ward(tid);
    if (!ward.bound && guest.streak == streak_to_bind) bind(ward);
    return ward.bound;
}

void SharedProcessor::bind(Guardian::Ward& ward) {
    if (bound_ == 0) processor_ = sched_getcpu();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(processor_, &one);
    if (sched_getaffinity(ward.tid, sizeof(cpu_set_t), &ward.own_processors) != 0 ||
        !CPU_ISSET(processor_, &ward.own_processors))
        return;
    ward.bound = true;
    sched_setaffinity(ward.tid, sizeof one, &one);
    if (bound_++ == 0 && sched_getaffinity(0, sizeof own_, &own_) == 0) sched_setaffinity(0, sizeof one, &one);
}

void SharedProcessor::let_go(int tid) {
    if (guests_.erase(tid) == 0) return;
    Guardian::Ward& ward = guardian_.ward(tid);
    if (!ward.bound) return;
    sched_setaffinity(tid, sizeof(cpu_set_t), &ward.own_processors);
    ward.bound = false;
    if (--bound_ == 0) sched_setaffinity(0, sizeof own_, &own_);
}

void SharedProcessor::let_go_of_quiet() {
    std::vector<int> quiet;
    for (const auto& [tid, guest] : guests_)
        if (guest.last_trap < last_review_ || guest.streak == 0) quiet.push_back(tid);
    for (const int tid : quiet) let_go(tid);
    last_review_ = now();
}

} // namespace pleat
