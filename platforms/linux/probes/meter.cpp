#include "platforms/linux/probes/meter.hpp"

#include "platforms/linux/proc/growth.hpp"
#include "platforms/x86_64/costs.hpp"

#include <cmath>
#include <x86gprintrin.h>

namespace pleat {
namespace {

/// Anew each time, as the time stamp may jump when the host is suspended or moved.
constexpr Nanos calibration_interval = second;
/// In ticks. A reading of the clock that takes longer has lost the processor.
constexpr std::uint64_t longest_clock_reading = 5'000;

/// Most threads call few of the probed functions, and nothing is kept for the rest.
bool is_unused(const Gauge& gauge, const Slot& slot) {
    if (!gauge.call_stacks.empty()) return false;
    if (!gauge.key.timer) return gauge.counts_calls && slot.at(gauge.cell + SUM_VALUE) == 0;
    return slot.at(gauge.cell + TIMER_TICKS) == 0 && slot.at(gauge.cell + TIMER_TIMED) == 0;
}

bool has_lost_calls(const Gauge& gauge, const Slot& slot) {
    return std::ranges::any_of(gauge.call_stacks, [&](x86::Cell stack) {
        return slot.holds(stack, CALLS_SIZE) && slot.at<std::uint32_t>(stack + CALLS_LOST) != 0;
    });
}

bool has_lost_return_address(const Seat& seat, x86::Cell timer, Address frame) {
    const auto on_stack = seat.thread->process->read_word(frame + PROBE_DEPTH);
    return on_stack && *on_stack != seat.slot.at(timer + TIMER_RETURN);
}

/// Differs from one call of a timer to the next.
std::uint64_t call_in_hand(const Slot& slot, x86::Cell timer) {
    return slot.at(timer + TIMER_FRAME) + (slot.at(timer + TIMER_TIMED) << 44) +
           (std::uint64_t{slot.at<std::uint32_t>(timer + TIMER_COUNTDOWN)} << 24);
}

/// For frames that ended in a way that no probe saw: the call has not changed since the last read, yet its return
/// address is no longer on the stack.
bool close_if_abandoned(x86::Cell timer, const Seat& seat, Seat::Known& known) {
    const Slot& slot = seat.slot;
    const std::uint64_t call = call_in_hand(slot, timer);
    std::uint64_t frame = slot.at(timer + TIMER_FRAME), ticks = slot.at(timer + TIMER_TICKS);
    if (std::exchange(known.call, call) != call || frame == 0) return false;
    if (!has_lost_return_address(seat, timer, frame) || call_in_hand(slot, timer) != call) return false;
    if (!slot.at(timer + TIMER_TICKS).compare_exchange_strong(ticks, 2 * static_cast<std::uint64_t>(known.amount)))
        return false;
    x86::Cell top = timer;
    slot.at<x86::Cell>(SLOT_TOP).compare_exchange_strong(top, slot.at<x86::Cell>(timer + TIMER_BELOW));
    slot.at(timer + TIMER_FRAME).compare_exchange_strong(frame, 0);
    return true;
}

} // namespace

Meter::Meter(Sink& sink, const CostLimiter& limiter)
    : sink_(sink), limiter_(limiter), last_calibration_{now(), __rdtsc()} {}

std::uint64_t Meter::read_clock() {
    const std::uint64_t stamp = __rdtsc();
    const Nanos time = now(), passed = time - last_calibration_.time;
    if (__rdtsc() - stamp > longest_clock_reading && tick_length_ != 0) return stamp;
    if (passed < calibration_interval && calibrated_) return stamp;
    const double length = static_cast<double>(passed) / static_cast<double>(stamp - last_calibration_.stamp);
    if (!calibrated_ || std::abs(length / tick_length_ - 1) < 0.1) tick_length_ = length;
    if (passed >= calibration_interval) {
        last_calibration_ = {time, stamp};
        calibrated_ = true;
    }
    return stamp;
}

void Meter::open(const Gauges& gauges, TaskId task) {
    for (const auto& [cell, gauge] : gauges.all())
        sink_.add(gauge.key.metric, {task, gauge.key.procedure}, 0, gauge.marks);
}

Meter::Reading Meter::read_sum(const Gauge& gauge, Seat& seat) {
    Reading reading{growth(seat.known[gauge.cell].amount, seat.slot.at(gauge.cell + SUM_VALUE))};
    if (gauge.counts_calls && reading.amount > 0)
        reading.cost = static_cast<double>(reading.amount) * x86::costs().count;
    if (seat.slot.at(gauge.cell + SUM_UNKNOWN) != 0) reading.marks = partial;
    return reading;
}

Meter::Reading Meter::read_timer(x86::Cell timer, Seat& seat, std::uint64_t stamp) const {
    Seat::Known& known = seat.known[timer];
    Reading reading;
    if (close_if_abandoned(timer, seat, known) || seat.slot.at<std::uint32_t>(timer + TIMER_MISSED) != 0)
        reading.marks = estimated;
    const std::uint64_t word = seat.slot.at(timer + TIMER_TICKS);
    const auto total = static_cast<std::int64_t>(word & 1 ? word - 1 + 2 * stamp : word) / 2;
    // A read that races with a stop or a start can be a little off, which the next one makes good.
    const std::int64_t ticks = growth(known.amount, static_cast<std::uint64_t>(std::max(total, known.amount)));
    const auto timed = static_cast<double>(growth(known.timed, seat.slot.at(timer + TIMER_TIMED)));
    if (ticks == 0 && timed == 0) return reading;

    const x86::Costs& costs = x86::costs();
    const double weight = CostLimiter::weight_of(seat.slot.at<std::uint32_t>(timer + TIMER_THINNING));
    const double time = static_cast<double>(ticks) * tick_length_;
    // The calls that were not timed did not pay for a time stamp either.
    const double estimate = time + (weight - 1) * std::max(time - timed * costs.stamp, 0.0);
    // A timed call that lost the processor would otherwise stand for more time than has passed.
    const double passed = static_cast<double>(stamp - seat.read_at) * tick_length_;
    reading.amount = std::llround(std::min(estimate, std::max(time, passed)));
    reading.calls = timed * weight;
    reading.cost = reading.calls * costs.untimed_call() + timed * costs.stamps();
    if (weight > 1) reading.marks = estimated;
    return reading;
}

void Meter::read(const Gauges& gauges, Seat& seat) {
    if (!seat.index) return;
    const std::uint64_t stamp = read_clock();
    double cost = 0;
    seat.slot.each_written(gauges.all(), [&](x86::Cell cell, const Gauge& gauge) {
        if (is_unused(gauge, seat.slot)) return;
        Reading reading = gauge.key.timer ? read_timer(cell, seat, stamp) : read_sum(gauge, seat);
        if (has_lost_calls(gauge, seat.slot)) reading.marks |= partial;
        if (reading.amount == 0 && reading.marks == 0 && reading.cost == 0) return;
        const Place place{seat.thread->task, gauge.key.procedure};
        sink_.add(gauge.key.metric, place, reading.amount, reading.marks | gauge.marks);
        if (place.procedure != any_procedure)
            sink_.add(metric::observed_cost, place, std::llround(reading.cost), estimated);
        cost += reading.cost;
        if (reading.calls > 0 && limiter_.may_thin(gauge)) seat.thinnable_calls[cell] += reading.calls;
    });
    if (cost > 0) sink_.add(metric::observed_cost, {seat.thread->task}, std::llround(cost), estimated);
    seat.cost += cost;
    seat.read_at = stamp;
}

void Meter::mark_abandoned(const Gauges& gauges, const Seat& seat) {
    seat.slot.each_written(gauges.all(), [&](x86::Cell cell, const Gauge& gauge) {
        const Address frame = gauge.key.timer ? seat.slot.at(cell + TIMER_FRAME).load() : 0;
        if (frame != 0 && has_lost_return_address(seat, cell, frame))
            seat.slot.at<std::uint32_t>(cell + TIMER_MISSED) = 1;
    });
}

void Meter::start_timer(const Slot& slot, x86::Cell timer, Address return_address_at, Address return_address) {
    if (!slot.holds(timer, TIMER_SIZE) || slot.at(timer + TIMER_FRAME) != 0) return;
    slot.at(timer + TIMER_RETURN) = return_address;
    slot.at(timer + TIMER_FRAME) = return_address_at - PROBE_DEPTH;
    slot.at<x86::Cell>(timer + TIMER_BELOW) = slot.at<x86::Cell>(SLOT_TOP).exchange(timer);
    slot.at(timer + TIMER_TICKS) -= 2 * __rdtsc() - 1;
}

} // namespace pleat
