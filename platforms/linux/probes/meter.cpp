#include "platforms/linux/probes/meter.hpp"

#include <bit>
#include <cmath>
#include <fmt/core.h>
#include <x86gprintrin.h>

namespace pleat {
namespace {

constexpr std::uint32_t most_thinning = (1 << 20) - 1;
/// Over a shorter time, a burst of calls says little.
constexpr Nanos shortest_judgement = 5 * millisecond;

std::int64_t growth(std::int64_t& known, std::uint64_t current) {
    return static_cast<std::int64_t>(
        current - static_cast<std::uint64_t>(std::exchange(known, static_cast<std::int64_t>(current))));
}

/// One call in so many is timed, on average.
double weight_of(std::uint32_t thinning) { return thinning / 2.0 + 1; }

bool has_lost_return_address(const Seat& seat, x86::Cell timer, Address frame) {
    const auto on_stack = seat.thread->process->read_word(frame + PROBE_DEPTH);
    return on_stack && *on_stack != seat.slot.at(timer + TIMER_RETURN);
}

double best_time(const auto& work) {
    constexpr int rounds = 3, turns = 500;
    Nanos best = second;
    for (int round = 0; round < rounds; ++round) {
        const Nanos start = now();
        for (int turn = 0; turn < turns; ++turn) work();
        best = std::min(best, now() - start);
    }
    return static_cast<double>(best) / turns;
}

} // namespace

Meter::Meter(Sink& sink) : sink_(sink), first_time_(now()), first_stamp_(__rdtsc()) {}

const Meter::Costs& Meter::costs() {
    if (costs_) return *costs_;
    std::uint64_t counter = 0;
    return costs_.emplace(
        Costs{best_time([&] { asm volatile("jmp 1f; 1: incq %0; jmp 2f; 2:"
                                           : "+m"(counter)); }), best_time([] {
                  asm volatile("rdtsc" ::: "rax", "rdx");
              })});
}

void Meter::open(Gauges& gauges, TaskId task) {
    for (const auto& [key, gauge] : gauges.all()) sink_.add(key.metric, {task, key.procedure}, 0, gauge.marks);
}

Meter::Reading Meter::read_sum(const Gauge& gauge, Seat& seat) {
    Reading reading{growth(seat.reported[gauge.cell / 8], seat.slot.at(gauge.cell + SUM_VALUE))};
    if (gauge.counts_calls && reading.amount > 0) reading.cost = static_cast<double>(reading.amount) * costs().count;
    if (seat.slot.at(gauge.cell + SUM_UNKNOWN) != 0) reading.marks = partial;
    for (const x86::Cell stack : gauge.call_stacks)
        if (seat.slot.holds(stack, CALLS_SIZE) && seat.slot.at<std::uint32_t>(stack + CALLS_LOST) != 0)
            reading.marks = partial;
    return reading;
}

/// For frames that ended in a way that no probe saw: the call has not changed since the last read, yet its return
/// address is no longer on the stack.
bool Meter::close_if_abandoned(const Gauge& gauge, Seat& seat) {
    const Slot& slot = seat.slot;
    const auto call = [&] {
        return slot.at(gauge.cell + TIMER_FRAME) + (slot.at(gauge.cell + TIMER_TIMED) << 44) +
               (std::uint64_t{slot.at<std::uint32_t>(gauge.cell + TIMER_COUNTDOWN)} << 24);
    };
    const std::uint64_t seen = call();
    std::uint64_t frame = slot.at(gauge.cell + TIMER_FRAME), ticks = slot.at(gauge.cell + TIMER_TICKS);
    if (growth(seat.reported[(gauge.cell + TIMER_FRAME) / 8], seen) != 0 || frame == 0) return false;
    if (!has_lost_return_address(seat, gauge.cell, frame) || call() != seen) return false;
    const auto reported = static_cast<std::uint64_t>(seat.reported[(gauge.cell + TIMER_TICKS) / 8]);
    if (!slot.at(gauge.cell + TIMER_TICKS).compare_exchange_strong(ticks, 2 * reported)) return false;
    x86::Cell top = gauge.cell;
    slot.at<x86::Cell>(SLOT_TOP).compare_exchange_strong(top, slot.at<x86::Cell>(gauge.cell + TIMER_BELOW));
    slot.at(gauge.cell + TIMER_FRAME).compare_exchange_strong(frame, 0);
    return true;
}

void Meter::mark_abandoned(Gauges& gauges, const Seat& seat) {
    for (const auto& [key, gauge] : gauges.all()) {
        if (!key.timer || !seat.slot.holds(gauge.cell, TIMER_SIZE)) continue;
        if (const Address frame = seat.slot.at(gauge.cell + TIMER_FRAME);
            frame != 0 && has_lost_return_address(seat, gauge.cell, frame))
            seat.slot.at<std::uint32_t>(gauge.cell + TIMER_MISSED) = 1;
    }
}

Meter::Reading Meter::read_timer(const Gauge& gauge, Seat& seat, std::uint64_t stamp) {
    Reading reading;
    if (close_if_abandoned(gauge, seat) || seat.slot.at<std::uint32_t>(gauge.cell + TIMER_MISSED) != 0)
        reading.marks = estimated;
    const std::uint64_t word = seat.slot.at(gauge.cell + TIMER_TICKS);
    const auto total = static_cast<std::int64_t>(word & 1 ? word - 1 + 2 * stamp : word) / 2;
    // A read that races with a stop or a start can be a little off, which the next one makes good.
    std::int64_t& reported = seat.reported[(gauge.cell + TIMER_TICKS) / 8];
    const std::int64_t ticks = growth(reported, static_cast<std::uint64_t>(std::max(total, reported)));
    const auto timed = static_cast<double>(
        growth(seat.reported[(gauge.cell + TIMER_TIMED) / 8], seat.slot.at(gauge.cell + TIMER_TIMED)));
    // The return address is never reported, so its place keeps the time of the last read.
    const std::int64_t ticks_passed = growth(seat.reported[(gauge.cell + TIMER_RETURN) / 8], stamp);
    if (ticks == 0 && timed == 0) return reading;

    const double weight = weight_of(seat.slot.at<std::uint32_t>(gauge.cell + TIMER_THINNING));
    const double time = static_cast<double>(ticks) * tick_length_;
    // The calls that were not timed did not pay for a time stamp either.
    const double estimate = time + (weight - 1) * std::max(time - timed * costs().stamp, 0.0);
    // A timed call that lost the processor would otherwise stand for more time than has passed.
    reading.amount = std::llround(std::min(estimate, std::max(time, static_cast<double>(ticks_passed) * tick_length_)));
    reading.calls = timed * weight;
    reading.cost = timed * costs().timer() + (reading.calls - timed) * 4 * costs().count;
    if (weight > 1) reading.marks = estimated;
    return reading;
}

void Meter::read(Gauges& gauges, Seat& seat) {
    const std::uint64_t stamp = __rdtsc();
    if (const Nanos time = now(); __rdtsc() - stamp < 5'000 || tick_length_ == 0) // not if we lost the processor
        tick_length_ = static_cast<double>(time - first_time_) / static_cast<double>(stamp - first_stamp_);
    seat_cost_ = 0;
    seat_timers_.clear();
    if (!seat.index) return;
    seat.reported.resize(gauges.extent() / 8);
    for (auto& [key, gauge] : gauges.all()) {
        if (!seat.slot.holds(gauge.cell, key.timer ? TIMER_SIZE : SUM_SIZE)) continue;
        const Reading reading = key.timer ? read_timer(gauge, seat, stamp) : read_sum(gauge, seat);
        if (reading.amount == 0 && reading.marks == 0 && reading.cost == 0) continue;
        const Place place{seat.thread->task, key.procedure};
        sink_.add(key.metric, place, reading.amount, reading.marks | gauge.marks);
        if (key.procedure != any_procedure)
            sink_.add(metric::observed_cost, place, std::llround(reading.cost), estimated);
        seat_cost_ += reading.cost;
        if (reading.calls > 0) seat_timers_.emplace_back(&gauge, reading.calls);
    }
    if (seat_cost_ > 0) sink_.add(metric::observed_cost, {seat.thread->task}, std::llround(seat_cost_), estimated);
}

void Meter::take_note(Gauges& gauges, Seat& seat) {
    const Slot own = seat.slot;
    if (!seat.index) seat.slot = Slot(seat.inheritance);
    seat.reported.resize(gauges.extent() / 8);
    const std::uint64_t stamp = __rdtsc();
    for (const auto& [key, gauge] : gauges.all())
        if (seat.slot.holds(gauge.cell, key.timer ? TIMER_SIZE : SUM_SIZE))
            key.timer ? read_timer(gauge, seat, stamp) : read_sum(gauge, seat);
    seat.slot = own;
}

bool Meter::may_thin(const Gauge& gauge) const {
    return limit.covers_all ||
           std::ranges::all_of(gauge.users, [&](RequestId user) { return optional_requests.contains(user); });
}

void Meter::read_all(Gauges& gauges, Seats& seats, Nanos elapsed) {
    const double allowed = limit.slowdown / (1 + limit.slowdown) * static_cast<double>(elapsed);
    std::map<Gauge*, std::uint32_t> wanted;
    for (auto& [tid, seat] : seats.all()) {
        read(gauges, seat);
        double unthinned = seat_cost_, unavoidable = seat_cost_;
        std::erase_if(seat_timers_, [&](const auto& timer) { return !may_thin(*timer.first); });
        for (const auto& [gauge, calls] : seat_timers_) {
            const double stamps = 2 * costs().stamp * calls, paid = stamps / weight_of(gauge->thinning);
            unthinned += stamps - paid;
            unavoidable -= paid;
        }
        // What is left of the allowance is shared evenly, with half kept back for the error of the estimate.
        const double share =
            std::max(allowed - unavoidable, allowed / 10) / 2 / static_cast<double>(seat_timers_.size());
        for (const auto& [gauge, calls] : seat_timers_) {
            const double weight = std::min<double>(2 * costs().stamp * calls / share, most_thinning / 2.0);
            if (unthinned > allowed && weight > 1)
                wanted[gauge] = std::max(wanted[gauge], std::bit_ceil(static_cast<std::uint32_t>(2 * weight)) - 1);
        }
        if (limit.covers_all && unavoidable > allowed && elapsed >= shortest_judgement &&
            !std::exchange(excess_reported_, true))
            sink_.notice(
                fmt::format("exact counts alone take about {:.0f}% of a thread's time, which is over the cost limit; "
                            "probe functions that are called less often",
                            100 * std::min(unavoidable / static_cast<double>(elapsed), 1.0)));
    }
    if (elapsed < shortest_judgement) return;
    for (auto& [key, gauge] : gauges.all()) {
        const auto found = wanted.find(&gauge);
        const std::uint32_t thinning = found == wanted.end() ? 0 : found->second;
        if (std::exchange(gauge.thinning, thinning) == 0 && thinning == 0) continue;
        for (auto& [tid, seat] : seats.all()) {
            if (!seat.slot.holds(gauge.cell, TIMER_SIZE)) continue;
            // A long countdown left from a busier time would hide the calls of a quieter one.
            if (seat.slot.at<std::uint32_t>(gauge.cell + TIMER_THINNING).exchange(thinning) > thinning)
                seat.slot.at<std::uint32_t>(gauge.cell + TIMER_COUNTDOWN) &= thinning;
        }
    }
}

void Meter::start_timer(const Slot& slot, x86::Cell timer, Address return_address_at, Address return_address) {
    if (!slot.holds(timer, TIMER_SIZE) || slot.at(timer + TIMER_FRAME) != 0) return;
    slot.at(timer + TIMER_RETURN) = return_address;
    slot.at(timer + TIMER_FRAME) = return_address_at - PROBE_DEPTH;
    slot.at<x86::Cell>(timer + TIMER_BELOW) = slot.at<x86::Cell>(SLOT_TOP).exchange(timer);
    slot.at(timer + TIMER_TICKS) -= 2 * __rdtsc() - 1;
}

} // namespace pleat
