#include "platforms/linux/probes/seats.hpp"

#include "common/error.hpp"
#include "platforms/linux/host_caches.hpp"
#include "platforms/linux/proc/quota.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <fcntl.h>

namespace pleat {
namespace {

constexpr std::size_t smallest_slot = 448;
/// What a process gets for later threads when it is about to forbid itself system calls.
constexpr std::size_t most_spare_slots = 256, most_spare_bytes = 1 << 20;

/// Whole cache lines, so that threads share none, and an odd number of them, so that the same counter of different
/// threads falls into different sets of the cache. There is a little room for later probes.
std::size_t slot_size_for(std::size_t extent) {
    std::size_t line = TIMER_SIZE;
    for (const Cache& cache : host_caches().caches) line = std::max<std::size_t>(line, cache.line_size.value_or(0));
    const std::size_t room = std::max(extent + extent / 16, smallest_slot);
    return ((room + line - 1) / line | 1) * line;
}

void unlist_timers(SlotCopy& slot, std::size_t slot_size, const Gauges::Cells& cells) {
    x86::Cell link = SLOT_TOP;
    for (std::size_t steps = 0; steps < slot_size / TIMER_SIZE; ++steps) {
        const auto timer = slot.get<x86::Cell>(link);
        if (timer == 0) break;
        if (cells.contains(timer))
            slot.set(link, slot.get<x86::Cell>(timer + TIMER_BELOW));
        else
            link = timer + TIMER_BELOW;
    }
}

} // namespace

void Seats::inherit(const Seats& parent) {
    slab_ = parent.slab_;
    may_grow_ = parent.may_grow_;
    if (slab_) slab_->forked(process());
}

Slot Seats::slot_at(Address address, std::size_t size) const {
    if (size <= Slot::largest_read_whole) return {process(), -1, address, size};
    if (!pagemap_)
        pagemap_ =
            Descriptor(open(fmt::format("/proc/{}/pagemap", process().any_thread()).c_str(), O_RDONLY | O_CLOEXEC));
    return {process(), pagemap_.get(), address, size};
}

std::vector<int> Seats::thread_ids() const {
    std::vector<int> ids;
    ids.reserve(seats_.size());
    for (const auto& [tid, seat] : seats_) ids.push_back(tid);
    return ids;
}

void Seats::spare_descriptors() {
    static const long plenty = 2 * descriptors_for_one_use();
    for (Descriptor* const descriptor : {&pagemap_, &process().memory})
        if (descriptor->get() > plenty) *descriptor = Descriptor();
}

bool Seats::take_slot(Seat& seat, SlotCopy contents) {
    const auto address = slab_->take();
    if (!address) return false;
    const bool vforked = seat.thread->process->suspends_maker;
    if (!slot_at(*address, slab_->slot_size()).start(std::move(contents), slab_->control_page(), vforked)) {
        slab_->give_back(*address);
        return false;
    }
    seat.slot = *address;
    return true;
}

bool Seats::seat_stopped_thread(Seat& seat) {
    auto registers = get_registers(seat.thread->tid);
    if (!registers || !take_slot(seat, seat.inheritance)) return false;
    seat.inheritance = {};
    registers->gs_base = seat.slot;
    set_registers(seat.thread->tid, *registers);
    return true;
}

std::optional<SlotCopy> Seats::add(Thread& thread) {
    Seat& seat = seats_[thread.tid] = {.thread = &thread};
    if (!slab_) return std::nullopt;
    std::optional<SlotCopy> inherited;
    if (const auto registers = thread.tid == thread.process->pid ? get_registers(thread.tid) : std::nullopt) {
        inherited = slot_at(registers->gs_base, slab_->slot_size()).copy();
        // After a fork, the maker's slot has become the child's own.
        if (!thread.process->shares_memory && slab_->take(registers->gs_base)) {
            seat.slot = registers->gs_base;
            return inherited;
        }
    }
    seat.inheritance = inherited.value_or(SlotCopy());
    if (!seat_stopped_thread(seat) && may_grow_) {
        seat.hold = tracer_.hold(thread);
        held_.insert(thread.tid);
    }
    return inherited;
}

void Seats::remove(int tid) {
    held_.erase(tid);
    const auto seat = seats_.extract(tid);
    if (seat && seat.mapped().slot != 0) slab_->give_back(seat.mapped().slot);
}

void Seats::seat_held_threads() {
    // One that has been killed meanwhile needs nothing.
    std::erase_if(held_, [&](int tid) {
        if (get_registers(tid)) return false;
        seats_.at(tid).hold = nullptr;
        return true;
    });
    if (held_.size() > slab_->free_slots()) {
        Errand errand(tracer_, *seats_.at(*held_.begin()).thread);
        slab_->reserve(errand, process(), held_.size() + seats_.size() / 4);
    }
    while (!held_.empty()) {
        Seat& seat = seats_.at(*held_.begin());
        if (!seat_stopped_thread(seat) && !has_ended(seat.thread->tid)) fail("its memory cannot be written");
        held_.erase(held_.begin());
        seat.hold = nullptr;
    }
}

void Seats::fit(Standstill& standstill, std::size_t extent, EventLoop& loop, const Bell::Ring& ring) {
    const std::size_t old_size = slab_ ? slab_->slot_size() : 0;
    std::vector<Seat*> moving;
    for (auto& [tid, seat] : seats_)
        if (seat.slot == 0 || extent > old_size) moving.push_back(&seat);
    if (moving.empty()) return;

    if (!slab_) slab_.emplace(standstill.errand(), process(), slot_size_for(extent), loop, ring);
    if (extent > slab_->slot_size())
        slab_->enlarge_slots(standstill.errand(), process(), slot_size_for(extent), moving.size());
    if (moving.size() > slab_->free_slots()) slab_->reserve(standstill.errand(), process(), moving.size());
    for (Seat* const seat : moving) {
        auto contents = seat->slot != 0 ? slot_at(seat->slot, old_size).copy() : std::move(seat->inheritance);
        if (!contents || !take_slot(*seat, std::move(*contents))) fail("its memory cannot be written");
        standstill.set_gs_base(*seat->thread, seat->slot);
        seat->hold = nullptr;
    }
    held_.clear();
    if (slab_->has_old_slots()) slab_->unmap_old_slots(standstill.errand(), process());
}

void Seats::reserve_spare_slots(Standstill& standstill) {
    const std::size_t slots = std::clamp<std::size_t>(most_spare_bytes / slab_->slot_size(), 1, most_spare_slots);
    slab_->reserve(standstill.errand(), process(), slots);
}

void Seats::stop_growing() {
    may_grow_ = false;
    for (const int tid : held_) seats_.at(tid).hold = nullptr;
    held_.clear();
}

void Seats::clear(const Gauges::Cells& cells) {
    if (cells.empty()) return;
    for (auto& entry : seats_) {
        Seat& seat = entry.second;
        auto contents = copy(seat);
        if (!contents) continue;
        unlist_timers(*contents, slab_->slot_size(), cells);
        contents->each_written(cells, [&](x86::Cell cell, std::uint32_t size) {
            contents->zero(cell, size);
            seat.known.erase(cell);
            seat.thinnable_calls.erase(cell);
        });
        slot(seat).store(*contents);
        if (seat.last_copy) seat.last_copy = std::move(contents);
    }
}

} // namespace pleat
