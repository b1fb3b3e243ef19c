#include "platforms/linux/sampling/thread_pools.hpp"

#include "platforms/linux/sampling/cpu_timers.hpp"

#include <boost/container_hash/hash.hpp>

namespace pleat {
namespace {

constexpr std::size_t shared_samples = 8;
/// By chance, one gap between samples in a thousand is longer.
constexpr Nanos longest_gap = 7 * CpuTimers::usual_period;
/// More would turn up as a peak that never was.
constexpr Nanos most_put_off = 2 * CpuTimers::usual_period;
constexpr std::size_t spare_pools = 256;

} // namespace

void ThreadPool::count(Nanos time, bool is_covered) {
    since_sample_ += time;
    if (!is_covered) uncovered_time_ += time;
}

bool ThreadPool::may_await_sample() const { return since_sample_ <= most_put_off; }

void ThreadPool::share(ReusedSample sample) {
    if (samples_.size() == shared_samples) samples_.pop_front();
    samples_.push_back(std::move(sample));
}

ReusedSample* ThreadPool::next_sample() {
    if (samples_.empty() || since_sample_ > longest_gap) return nullptr;
    return &*std::ranges::min_element(samples_, {}, &ReusedSample::weight);
}

std::shared_ptr<ThreadPool> ThreadPools::of(TaskId process, const Stack& blocked) {
    if (pools_.size() >= 2 * in_use_ + spare_pools) {
        std::erase_if(pools_, [](const auto& entry) { return entry.second.use_count() == 1; });
        in_use_ = pools_.size();
    }
    std::shared_ptr<ThreadPool>& pool = pools_[{process, boost::hash_value(blocked.frames)}];
    if (!pool) pool = std::make_shared<ThreadPool>();
    return pool;
}

} // namespace pleat
