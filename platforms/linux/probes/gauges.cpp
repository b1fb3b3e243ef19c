#include "platforms/linux/probes/gauges.hpp"

#include "common/fiber.hpp"

namespace pleat {
namespace {

std::uint32_t size_of(Gauge::Key key) { return key.timer ? TIMER_SIZE : SUM_SIZE; }

} // namespace

x86::Cell Gauges::allocate(std::uint32_t size) {
    if (const auto reused = free_.extract(size)) return reused.mapped();
    // So that none lies across two cache lines, or two pages.
    const auto alignment = std::min<std::uint32_t>(size, TIMER_SIZE);
    const x86::Cell cell = (extent_ + alignment - 1) & -alignment;
    extent_ = cell + size;
    return cell;
}

Gauge& Gauges::use(Gauge::Key key, RequestId request) {
    x86::Cell& cell = cells_[key];
    if (cell == 0) {
        cell = allocate(size_of(key));
        gauges_[cell] = {key, cell};
        if (key.timer) new_timers_.insert(cell);
    }
    Gauge& gauge = gauges_.at(cell);
    if (gauge.users.insert(request).second) ++version_;
    return gauge;
}

x86::Cell Gauges::add_call_stack(Gauge& gauge) {
    with_call_stacks_.insert(gauge.cell);
    if (gauge.spare_stacks.empty()) return gauge.call_stacks.emplace_back(allocate(CALLS_SIZE));
    const x86::Cell stack = gauge.spare_stacks.back();
    gauge.spare_stacks.pop_back();
    return stack;
}

void Gauges::drop(RequestId request) {
    for (auto entry = gauges_.begin(); entry != gauges_.end();) {
        yield_if_due();
        Gauge& gauge = entry->second;
        if (gauge.users.erase(request) == 0 || !gauge.users.empty()) {
            ++entry;
            continue;
        }
        abandoned_[gauge.cell] = size_of(gauge.key);
        for (const x86::Cell stack : gauge.call_stacks) abandoned_[stack] = CALLS_SIZE;
        with_call_stacks_.erase(gauge.cell);
        new_timers_.erase(gauge.cell);
        cells_.erase(gauge.key);
        entry = gauges_.erase(entry);
    }
}

void Gauges::mark(Gauge& gauge, Marks marks) {
    if ((gauge.marks | marks) != gauge.marks) ++version_;
    gauge.marks |= marks;
}

void Gauges::mark_all(Marks marks) {
    for (auto& [cell, gauge] : gauges_) mark(gauge, marks);
}

void Gauges::count_functions(Gauge& gauge, int change) {
    const Marks before = gauge.shown_marks();
    gauge.functions += change;
    if (gauge.shown_marks() != before) ++version_;
}

void Gauges::clear() {
    clear_gradually(new_timers_);
    clear_gradually(cells_);
    clear_gradually(gauges_);
}

void Gauges::recycle() {
    for (; !abandoned_.empty(); yield_if_due()) {
        const auto cell = abandoned_.extract(abandoned_.begin());
        free_.emplace(cell.mapped(), cell.key());
    }
}

} // namespace pleat
