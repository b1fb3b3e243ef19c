#include "platforms/linux/probes/accumulators.hpp"

#include "common/fiber.hpp"

namespace pleat {
namespace {

std::uint32_t size_of(Accumulator::Key key) { return key.timer ? TIMER_SIZE : SUM_SIZE; }

} // namespace

arch::Cell Accumulators::allocate(std::uint32_t size) {
    if (const auto reused = free_.extract(size)) return reused.mapped();
    // So that none lies across two cache lines, or two pages.
    const auto alignment = std::min<std::uint32_t>(size, TIMER_SIZE);
    const arch::Cell cell = (extent_ + alignment - 1) & -alignment;
    extent_ = cell + size;
    return cell;
}

Accumulator& Accumulators::use(Accumulator::Key key, RequestId request) {
    arch::Cell& cell = cells_[key];
    if (cell == 0) {
        cell = allocate(size_of(key));
        accumulators_[cell] = {key, cell};
        if (key.timer) new_timers_.insert(cell);
    }
    Accumulator& accumulator = accumulators_.at(cell);
    if (accumulator.users.insert(request).second) ++version_;
    return accumulator;
}

arch::Cell Accumulators::add_call_stack(Accumulator& accumulator) {
    with_call_stacks_.insert(accumulator.cell);
    if (accumulator.spare_stacks.empty()) return accumulator.call_stacks.emplace_back(allocate(CALLS_SIZE));
    const arch::Cell stack = accumulator.spare_stacks.back();
    accumulator.spare_stacks.pop_back();
    return stack;
}

void Accumulators::drop(RequestId request) {
    for (auto entry = accumulators_.begin(); entry != accumulators_.end();) {
        yield_if_due();
        Accumulator& accumulator = entry->second;
        if (accumulator.users.erase(request) == 0 || !accumulator.users.empty()) {
            ++entry;
            continue;
        }
        abandoned_[accumulator.cell] = size_of(accumulator.key);
        for (const arch::Cell stack : accumulator.call_stacks) abandoned_[stack] = CALLS_SIZE;
        with_call_stacks_.erase(accumulator.cell);
        new_timers_.erase(accumulator.cell);
        cells_.erase(accumulator.key);
        entry = accumulators_.erase(entry);
    }
}

void Accumulators::mark(Accumulator& accumulator, Marks marks) {
    if ((accumulator.marks | marks) != accumulator.marks) ++version_;
    accumulator.marks |= marks;
}

void Accumulators::mark_all(Marks marks) {
    for (auto& [cell, accumulator] : accumulators_) mark(accumulator, marks);
}

void Accumulators::count_functions(Accumulator& accumulator, int change) {
    const Marks before = accumulator.shown_marks();
    accumulator.functions += change;
    if (accumulator.shown_marks() != before) ++version_;
}

void Accumulators::clear() {
    clear_gradually(new_timers_);
    clear_gradually(cells_);
    clear_gradually(accumulators_);
}

void Accumulators::recycle() {
    for (; !abandoned_.empty(); yield_if_due()) {
        const auto cell = abandoned_.extract(abandoned_.begin());
        free_.emplace(cell.mapped(), cell.key());
    }
}

} // namespace pleat
