#include "platforms/linux/probes/gauges.hpp"

#include <utility>

namespace pleat {
namespace {

std::uint32_t size_of(Gauge::Key key) { return key.timer ? TIMER_SIZE : SUM_SIZE; }

} // namespace

x86::Cell Gauges::allocate(std::uint32_t size) {
    if (const auto reused = free_.extract(size)) return reused.mapped();
    return std::exchange(extent_, extent_ + size);
}

Gauge& Gauges::use(Gauge::Key key, RequestId request) {
    Gauge& gauge = gauges_[key];
    if (gauge.cell == 0) gauge.cell = allocate(size_of(key));
    if (gauge.users.insert(request).second) ++version_;
    return gauge;
}

x86::Cell Gauges::add_call_stack(Gauge& gauge) { return gauge.call_stacks.emplace_back(allocate(CALLS_SIZE)); }

void Gauges::drop(RequestId request) {
    for (auto entry = gauges_.begin(); entry != gauges_.end();) {
        auto& [key, gauge] = *entry;
        if (gauge.users.erase(request) == 0 || !gauge.users.empty()) {
            ++entry;
            continue;
        }
        abandoned_.push_back({gauge.cell, size_of(key)});
        for (const x86::Cell stack : gauge.call_stacks) abandoned_.push_back({stack, CALLS_SIZE});
        entry = gauges_.erase(entry);
    }
}

void Gauges::mark(Gauge::Key key, Marks marks) {
    Marks& own = gauges_.at(key).marks;
    if ((own | marks) != own) ++version_;
    own |= marks;
}

void Gauges::mark_all(Marks marks) {
    for (const auto& [key, gauge] : gauges_) mark(key, marks);
}

void Gauges::recycle() {
    for (const Range range : std::exchange(abandoned_, {})) free_.emplace(range.size, range.cell);
}

} // namespace pleat
