#include "frontend/store/kept_samples.hpp"

#include <utility>

namespace pleat {

void KeptSamples::set_budget(std::size_t bytes) { capacity_ = std::max(bytes / bytes_for_sample, block_size); }

void KeptSamples::add(NodeId task, CallId call, wire_activity activity, Span tick, Nanos time, double squares,
                      NodeListId nodes) {
    if (time <= 0) return;
    Pool& pool = pools_[activity];
    const auto amount = static_cast<double>(time);
    const auto priority = static_cast<float>(amount / (1 - std::uniform_real_distribution()(random_)));
    if (priority <= pool.threshold) return;
    const auto length = static_cast<float>(std::max(tick.length(), time));
    const auto weight = static_cast<float>(squares / amount);
    append(pool, {tick.end, length, static_cast<float>(time), weight, priority, owner_of(task), call, nodes});
    if (size_ > capacity_) thin();
}

void KeptSamples::restore(std::size_t activity, float threshold, const Sample& sample) {
    pools_[activity].threshold = threshold;
    append(pools_[activity], sample);
}

void KeptSamples::append(Pool& pool, const Sample& sample) {
    pool.samples.push_back(sample);
    index_sample(pool, pool.samples.size() - 1);
    ++size_;
}

void KeptSamples::index_sample(Pool& pool, std::size_t place) {
    const Span span = span_of(pool.samples[place]);
    if (place % block_size == 0) pool.blocks.push_back(span);
    Span& block = pool.blocks.back();
    block = {std::min(block.begin, span.begin), std::max(block.end, span.end)};
}

std::uint32_t KeptSamples::owner_of(NodeId task) {
    std::vector<std::uint32_t>& own = owners_by_task_[task];
    if (own.empty()) {
        own.push_back(static_cast<std::uint32_t>(owners_.size()));
        owners_.push_back(task);
    }
    return own.front();
}

void KeptSamples::merge_task(NodeId from, NodeId into) {
    const auto merged = owners_by_task_.extract(from);
    if (!merged) return;
    for (const std::uint32_t owner : merged.mapped()) {
        owners_[owner] = into;
        owners_by_task_[into].push_back(owner);
    }
}

void KeptSamples::thin() {
    Pool& pool = *std::ranges::max_element(pools_, {}, [](const Pool& one) { return one.samples.size(); });
    std::vector<float> priorities;
    priorities.reserve(pool.samples.size());
    for (const Sample& sample : pool.samples) priorities.push_back(sample.priority);
    const auto median = priorities.begin() + std::ssize(priorities) / 2;
    std::ranges::nth_element(priorities, median);
    pool.threshold = *median;
    size_ -= std::erase_if(pool.samples, [&](const Sample& sample) { return sample.priority <= pool.threshold; });

    pool.blocks.clear();
    for (std::size_t place = 0; place < pool.samples.size(); ++place) index_sample(pool, place);
    drop_unused_owners();
    ++generation_;
}

void KeptSamples::drop_unused_owners() {
    constexpr auto unused = ~std::uint32_t{0};
    const std::vector<NodeId> former = std::exchange(owners_, {});
    owners_by_task_.clear();
    std::vector<std::uint32_t> renumbered(former.size(), unused);
    for (Pool& pool : pools_) {
        for (Sample& sample : pool.samples) {
            std::uint32_t& owner = renumbered[sample.owner];
            if (owner == unused) owner = owner_of(former[sample.owner]);
            sample.owner = owner;
        }
    }
}

} // namespace pleat
