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
    if (!guest.bound && guest.streak == streak_to_bind) guest.bound = bind(tid, guest);
    return guest.bound;
}

bool SharedProcessor::bind(int tid, Guest& guest) {
    if (bound_ == 0) processor_ = sched_getcpu();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(processor_, &one);
    if (sched_getaffinity(tid, sizeof guest.own, &guest.own) != 0 || !CPU_ISSET(processor_, &guest.own) ||
        sched_setaffinity(tid, sizeof one, &one) != 0)
        return false;
    if (bound_++ == 0 && sched_getaffinity(0, sizeof own_, &own_) == 0) sched_setaffinity(0, sizeof one, &one);
    return true;
}

void SharedProcessor::let_go(int tid) {
    const auto guest = guests_.extract(tid);
    if (!guest || !guest.mapped().bound) return;
    sched_setaffinity(tid, sizeof(cpu_set_t), &guest.mapped().own);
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
