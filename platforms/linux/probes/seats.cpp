#include "platforms/linux/probes/seats.hpp"

#include "common/error.hpp"
#include "platforms/linux/host_caches.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <bit>
#include <sys/syscall.h>

namespace pleat {
namespace {

/// Slots take memory only once they are used, so a slab has this much room for later threads and forks.
constexpr std::size_t spare_bytes = 1 << 20;
constexpr std::size_t fewest_spare_slots = 16;

/// Whole cache lines, so that threads share none, and an odd number of them, so that the same counter of different
/// threads falls into different sets of the cache.
std::size_t slot_size_for(std::size_t extent) {
    std::size_t line = TIMER_SIZE;
    for (const Cache& cache : host_caches().caches) line = std::max<std::size_t>(line, cache.line_size.value_or(0));
    const std::size_t room = std::max(std::bit_ceil(extent), std::size_t{PAGE_SIZE});
    return host_caches().caches.empty() ? room : ((room + line - 1) / line | 1) * line;
}

void unlist_timers(const Slot& slot, const Gauges::Cells& cells) {
    std::uint32_t link = SLOT_TOP;
    for (std::size_t steps = 0; steps < slot.bytes().size() / TIMER_SIZE; ++steps) {
        const x86::Cell timer = slot.at<x86::Cell>(link);
        if (timer == 0 || !slot.holds(timer, TIMER_SIZE)) break;
        if (cells.contains(timer))
            slot.at<x86::Cell>(link) = slot.at<x86::Cell>(timer + TIMER_BELOW).load();
        else
            link = timer + TIMER_BELOW;
    }
}

} // namespace

Seats::~Seats() {
    while (!seats_.empty()) remove(seats_.begin()->first);
}

bool Seats::take_slot(Seat& seat, Slab& slab) {
    const auto index = slab.take(seat.index ? seat.slot.copy() : seat.inheritance);
    if (!index) return false;
    if (seat.index) give_back_slot(seat);
    ++seated_;
    seat.index = index;
    seat.slot = slab.slot(*index);
    seat.inheritance.clear();
    return true;
}

void Seats::give_back_slot(const Seat& seat) {
    slab_->give_back(*seat.index);
    --seated_;
}

Seat* Seats::maker_of(const Thread& thread) {
    if (const auto registers = get_registers(thread.tid))
        for (auto& [tid, seat] : seats_)
            if (seat.index && slab_->address_of(*seat.index) == registers->gs_base) return &seat;
    return nullptr;
}

void Seats::add(Thread& thread, const Seat* maker) {
    Seat& seat = seats_[thread.tid] = {.thread = &thread};
    auto registers = slab_ ? get_registers(thread.tid) : std::nullopt;
    if (!registers) return;
    if (maker) {
        seat.inheritance = maker->slot.copy();
        seat.known = maker->known;
        seat.read_at = maker->read_at;
    }
    // A larger slab needs all threads stopped, which the maker of a vfork child cannot be. So the last slots are kept
    // for those, and if all are gone, one borrows its maker's.
    const bool can_wait = !closed_ && !thread.process->suspends_maker;
    if ((can_wait && slab_->is_nearly_full()) || !take_slot(seat, *slab_)) {
        if (can_wait) seat.hold = tracer_.hold(thread);
        return;
    }
    if (closed_) seat.slot.at<std::uint32_t>(SLOT_OWNER) = 0;
    registers->gs_base = slab_->address_of(*seat.index);
    set_registers(thread.tid, *registers);
}

void Seats::remove(int tid) {
    const auto seat = seats_.extract(tid);
    if (seat && seat.mapped().index) give_back_slot(seat.mapped());
}

bool Seats::fit(std::size_t extent) const { return slab_ && extent <= slab_->slot_size() && seated_ == seats_.size(); }

void Seats::move_to_new_slab(Standstill& standstill, std::size_t extent) {
    const std::size_t slot_size = std::max(slot_size_for(extent), slab_ ? slab_->slot_size() : 0);
    const std::size_t slots = 2 * seats_.size() + std::max(spare_bytes / slot_size, fewest_spare_slots);
    auto slab = std::make_shared<Slab>(standstill, slot_size, slots, loop_, ring_);
    if (!slab->reserve(seats_.size())) fail("there is no memory for the counters");
    for (auto& [tid, seat] : seats_) take_slot(seat, *slab);
    const std::shared_ptr<Slab> old = std::exchange(slab_, std::move(slab));
    for (auto& [tid, seat] : seats_) {
        standstill.set_gs_base(*seat.thread, slab_->address_of(*seat.index));
        seat.hold = nullptr;
    }
    if (old) standstill.errand().call(SYS_munmap, {old->mapping().begin, old->mapping().end - old->mapping().begin});
}

void Seats::release_unseated() {
    for (auto& [tid, seat] : seats_) seat.hold = nullptr;
}

void Seats::close() {
    closed_ = true;
    release_unseated();
    for (auto& [tid, seat] : seats_)
        if (seat.index) seat.slot.at<std::uint32_t>(SLOT_OWNER) = seat.slot.at<std::uint32_t>(SLOT_WAITING) = 0;
}

Seats::Waiters Seats::waiters() const {
    Waiters found;
    for (const auto& [tid, seat] : seats_)
        if (seat.index && seat.slot.at<std::uint32_t>(SLOT_WAITING) != 0) found[tid] = seat.slot.at(SLOT_WANTED);
    return found;
}

void Seats::wake(const Waiters& waiters) {
    for (const auto& [tid, wanted] : waiters) {
        const auto seat = seats_.find(tid);
        if (seat == seats_.end()) continue;
        seat->second.slot.at(SLOT_WANTED) = 0;
        seat->second.slot.at<std::uint32_t>(SLOT_WAITING) = 0;
    }
    if (!waiters.empty()) slab_->wake_waiters();
}

void Seats::clear(const Gauges::Cells& cells) {
    if (cells.empty()) return;
    for (auto& entry : seats_) {
        Seat& seat = entry.second;
        if (!seat.index) continue;
        unlist_timers(seat.slot, cells);
        seat.slot.each_written(cells, [&](x86::Cell cell, std::uint32_t size) {
            if (seat.slot.holds(cell, size)) std::ranges::fill(seat.slot.bytes().subspan(cell, size), 0);
            seat.known.erase(cell);
        });
    }
}

} // namespace pleat
