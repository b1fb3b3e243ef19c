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
    TrapRate& rate = rates_[tid];
    const Nanos time = now();
    rate.streak = time - rate.last_trap < quick ? std::min(rate.streak, streak_to_bind) + 1 : 0;
    rate.last_trap = time;
    Guardian::ThreadRecord& record = guardian_.record(tid);
    if (!record.bound && rate.streak == streak_to_bind) bind(record);
    return record.bound;
}

void SharedProcessor::bind(Guardian::ThreadRecord& record) {
    if (bound_ == 0) processor_ = sched_getcpu();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(processor_, &one);
    if (sched_getaffinity(record.tid, sizeof(cpu_set_t), &record.own_processors) != 0 ||
        !CPU_ISSET(processor_, &record.own_processors))
        return;
    record.bound = true;
    sched_setaffinity(record.tid, sizeof one, &one);
    ++bound_;
    if (bound_ == 1 && sched_getaffinity(0, sizeof own_, &own_) == 0) sched_setaffinity(0, sizeof one, &one);
}

void SharedProcessor::unbind(int tid) {
    if (rates_.erase(tid) == 0) return;
    Guardian::ThreadRecord& record = guardian_.record(tid);
    if (!record.bound) return;
    sched_setaffinity(tid, sizeof(cpu_set_t), &record.own_processors);
    record.bound = false;
    --bound_;
    if (bound_ == 0) sched_setaffinity(0, sizeof own_, &own_);
}

void SharedProcessor::unbind_quiet() {
    std::vector<int> quiet;
    for (const auto& [tid, rate] : rates_)
        if (rate.last_trap < last_review_ || rate.streak == 0) quiet.push_back(tid);
    for (const int tid : quiet) unbind(tid);
    last_review_ = now();
}

} // namespace pleat
