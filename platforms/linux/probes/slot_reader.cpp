#include "platforms/linux/probes/slot_reader.hpp"

#include "platforms/arch/probe_code.hpp"
#include "platforms/linux/probes/rendezvous.hpp"
#include "platforms/linux/proc/growth.hpp"

#include <cmath>

namespace pleat {
namespace {

/// The time stamp is calibrated afresh in each such interval, since it may jump when the host is suspended or migrated.
constexpr Nanos calibration_interval = second;
/// In ticks. If reading the clock takes longer, we were preempted, and the reading is of no use for calibrating.
constexpr std::uint64_t longest_clock_reading = 5'000;
constexpr std::size_t most_waiting_amounts = 1 << 20;
constexpr std::size_t amounts_in_step = 32;

/// Most threads call few of the probed functions, and nothing is kept for the rest.
void each_used_accumulator(const Accumulators& accumulators, const SlotCopy& slot, const auto& visit) {
    slot.each_used(accumulators.all(), [&](const Accumulator& accumulator) {
        const bool is_idle_count =
            accumulator.counts_calls && !accumulator.key.timer && slot.get(accumulator.cell + SUM_VALUE) == 0;
        if (accumulator.call_stacks.empty() && !is_idle_count) visit(accumulator.cell, accumulator);
    });
    // An accumulator with a call stack can have lost calls while its sum is still 0, so always visit it.
    for (const arch::Cell cell : accumulators.with_call_stacks()) visit(cell, accumulators.all().at(cell));
}

bool has_lost_calls(const Accumulator& accumulator, const SlotCopy& slot) {
    return std::ranges::any_of(accumulator.call_stacks,
                               [&](arch::Cell stack) { return slot.get<std::uint32_t>(stack + CALLS_LOST) != 0; });
}

/// Whether the timer's frame has ended in a way that no probe saw.
bool has_lost_return_address(const ProbedThread& probed, const SlotCopy& slot, arch::Cell timer) {
    const Address frame = slot.get(timer + TIMER_FRAME);
    const auto on_stack = frame != 0 ? probed.thread->process->read_word(frame + arch::probe_depth) : std::nullopt;
    return on_stack && *on_stack != slot.get(timer + TIMER_RETURN);
}

/// A number that identifies the call which a timer is timing. `slot` is a Slot or a copy of one.
std::uint64_t current_call_id(const auto& slot, arch::Cell timer) {
    return slot.get(timer + TIMER_FRAME) + (slot.get(timer + TIMER_TIMED) << 44) +
           (std::uint64_t{slot.template get<std::uint32_t>(timer + TIMER_COUNTDOWN)} << 24);
}

std::int64_t total_ticks(const SlotCopy& slot, arch::Cell timer, std::uint64_t stamp) {
    const std::uint64_t word = slot.get(timer + TIMER_TICKS);
    return static_cast<std::int64_t>(word & 1 ? word - 1 + 2 * stamp : word) / 2;
}

/// Finds a call that has not changed since the last read, and whose return address is no longer on the stack.
void look_for_abandonment(const ProbedThreads& probed_threads, ProbedThread& probed, const SlotCopy& slot,
                          arch::Cell timer) {
    ProbedThread::Known& known = probed.known[timer];
    const std::uint64_t call = current_call_id(slot, timer);
    if (known.abandoned && known.call == call) return;
    known.abandoned = known.call == call && has_lost_return_address(probed, slot, timer) &&
                      current_call_id(probed_threads.slot(probed), timer) == call;
    known.call = call;
    if (known.abandoned) probed.has_abandoned_timers = true;
}

} // namespace

SlotReader::SlotReader(Sink& sink, const CostLimiter& limiter)
    : sink_(sink), limiter_(limiter), last_calibration_{now(), arch::time_stamp()} {}

std::uint64_t SlotReader::read_clock() {
    const std::uint64_t stamp = arch::time_stamp();
    const Nanos time = now(), passed = time - last_calibration_.time;
    if (arch::time_stamp() - stamp > longest_clock_reading && tick_length_ != 0) return stamp;
    if (passed < calibration_interval && calibrated_) return stamp;
    const double length = static_cast<double>(passed) / static_cast<double>(stamp - last_calibration_.stamp);
    if (!calibrated_ || std::abs(length / tick_length_ - 1) < 0.1) tick_length_ = length;
    if (passed >= calibration_interval) {
        last_calibration_ = {time, stamp};
        calibrated_ = true;
    }
    return stamp;
}

void SlotReader::add(Amount amount) {
    if (amounts_.size() == most_waiting_amounts) pass_on_oldest();
    amounts_.push_back(amount);
}

void SlotReader::pass_on_oldest() {
    const Amount& oldest = amounts_.front();
    sink_.add(oldest.metric, oldest.place, oldest.amount, oldest.marks);
    amounts_.pop_front();
}

void SlotReader::flush() {
    while (!amounts_.empty()) {
        pass_on_oldest();
        if (amounts_.size() % amounts_in_step == 0) yield_if_due();
    }
}

SlotReader::Reading SlotReader::read_sum(const Accumulator& accumulator, ProbedThread& probed, const SlotCopy& slot) {
    Reading reading{growth(probed.known[accumulator.cell].amount, slot.get(accumulator.cell + SUM_VALUE))};
    if (accumulator.counts_calls && reading.amount > 0)
        reading.cost = static_cast<double>(reading.amount) * arch::costs().count;
    if (slot.get(accumulator.cell + SUM_UNKNOWN) != 0) reading.marks = partial;
    return reading;
}

SlotReader::Reading SlotReader::read_timer(arch::Cell timer, ProbedThread& probed, const SlotCopy& slot,
                                           std::uint64_t stamp) const {
    ProbedThread::Known& known = probed.known[timer];
    Reading reading;
    if (slot.get<std::uint32_t>(timer + TIMER_MISSED) != 0) reading.marks = estimated;
    // A read that races with a stop or a start can be a little off, which the next one makes good.
    const std::int64_t total = std::max(total_ticks(slot, timer, stamp), known.amount);
    const std::int64_t ticks = growth(known.amount, static_cast<std::uint64_t>(total));
    const auto timed = static_cast<double>(growth(known.timed, slot.get(timer + TIMER_TIMED)));
    known.thinning = slot.get<std::uint32_t>(timer + TIMER_THINNING);
    if (ticks == 0 && timed == 0) return reading;

    const arch::Costs& costs = arch::costs();
    const double weight = CostLimiter::weight_of(known.thinning);
    const double time = static_cast<double>(ticks) * tick_length_;
    // The calls that were not timed did not pay for a time stamp either.
    const double estimate = time + (weight - 1) * std::max(time - timed * costs.stamp, 0.0);
    // A timed call that lost the processor would otherwise stand for more time than has passed.
    const double passed = static_cast<double>(stamp - probed.read_at) * tick_length_;
    reading.amount = std::llround(std::min(estimate, std::max(time, passed)));
    reading.calls = timed * weight;
    reading.cost = reading.calls * costs.untimed_call() + timed * costs.stamps();
    if (weight > 1) reading.marks = estimated;
    return reading;
}

bool SlotReader::read(const Accumulators& accumulators, const ProbedThreads& probed_threads, ProbedThread& probed,
                      Occasion occasion) {
    const std::uint64_t stamp = read_clock();
    std::optional<SlotCopy> slot = probed_threads.copy(probed);
    const bool fresh = slot.has_value();
    if (!fresh && occasion != Occasion::routine) slot = probed.last_copy;
    if (!slot) return false;

    double cost = 0;
    each_used_accumulator(accumulators, *slot, [&](arch::Cell cell, const Accumulator& accumulator) {
        Reading reading =
            accumulator.key.timer ? read_timer(cell, probed, *slot, stamp) : read_sum(accumulator, probed, *slot);
        if (accumulator.key.timer) {
            const bool was_abandoned = probed.known[cell].abandoned;
            if (fresh) look_for_abandonment(probed_threads, probed, *slot, cell);
            if (was_abandoned || probed.known[cell].abandoned) reading = {.marks = estimated};
            // The frame may have ended unseen so recently that the check above has not found it.
            if (fresh && occasion == Occasion::exit && has_lost_return_address(probed, *slot, cell))
                reading.marks |= estimated;
        }
        if (has_lost_calls(accumulator, *slot)) reading.marks |= partial;
        cost += report(accumulator, probed, reading);
    });
    if (cost > 0) add({metric::observed_cost, {probed.thread->task}, std::llround(cost), estimated});
    probed.cost += cost;
    probed.read_at = stamp;
    probed.wait = Rendezvous::state_in(*slot);
    if (probed.last_copy || occasion == Occasion::last_chance) probed.last_copy = std::move(slot);
    return true;
}

double SlotReader::report(const Accumulator& accumulator, ProbedThread& probed, const Reading& reading) {
    if (reading.amount == 0 && reading.marks == 0 && reading.cost == 0) return 0;
    const Place place{probed.thread->task, accumulator.key.procedure};
    add({accumulator.key.metric, place, reading.amount, static_cast<Marks>(reading.marks | accumulator.marks)});
    if (place.procedure != any_procedure) add({metric::observed_cost, place, std::llround(reading.cost), estimated});
    if (reading.calls > 0 && limiter_.may_thin(accumulator)) probed.thinnable_calls[accumulator.cell] += reading.calls;
    return reading.cost;
}

void SlotReader::skip_inherited(const Accumulators& accumulators, ProbedThread& probed, const SlotCopy& slot) {
    probed.read_at = read_clock();
    each_used_accumulator(accumulators, slot, [&](arch::Cell cell, const Accumulator& accumulator) {
        std::ignore = accumulator.key.timer ? read_timer(cell, probed, slot, probed.read_at)
                                            : read_sum(accumulator, probed, slot);
    });
}

void SlotReader::stop_abandoned_timers(const Slot& slot, ProbedThread& probed) {
    for (auto& [timer, known] : probed.known) {
        if (!known.abandoned || current_call_id(slot, timer) != known.call) continue;
        slot.set(timer + TIMER_TICKS, 2 * known.amount);
        if (slot.get<arch::Cell>(SLOT_TOP) == timer) slot.set(SLOT_TOP, slot.get<arch::Cell>(timer + TIMER_BELOW));
        slot.set(timer + TIMER_FRAME, Address{0});
        known.abandoned = false;
    }
}

void SlotReader::start_timer(const Slot& slot, arch::Cell timer, Address return_address_at, Address return_address) {
    if (slot.get(timer + TIMER_FRAME) != 0) return;
    slot.set(timer + TIMER_RETURN, return_address);
    slot.set(timer + TIMER_FRAME, return_address_at - arch::probe_depth);
    slot.set(timer + TIMER_BELOW, slot.get<arch::Cell>(SLOT_TOP));
    slot.set(SLOT_TOP, timer);
    slot.set(timer + TIMER_TICKS, slot.get(timer + TIMER_TICKS) - (2 * arch::time_stamp() - 1));
}

} // namespace pleat
