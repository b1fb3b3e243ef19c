#pragma once

#include "platforms/linux/probes/gauges.hpp"
#include "platforms/linux/probes/slab.hpp"
#include "platforms/linux/probes/standstill.hpp"

#include <unordered_map>

namespace pleat {

/// A thread's slot, and what has been reported from it.
struct Seat {
    /// A gauge as it was last read.
    struct Known {
        std::int64_t amount = 0; ///< of a timer, in ticks
        std::int64_t timed = 0;  ///< calls
        std::uint64_t call = 0;  ///< tells the call that a timer was in from its others
        std::uint32_t thinning = 0;
        bool abandoned = false; ///< that call's frame has gone, and its timer has yet to be stopped
    };

    enum class Wait : std::uint8_t { none, unanswered, given_up };

    Thread* thread = nullptr;
    Address slot = 0; ///< 0 while it has none
    std::unordered_map<x86::Cell, Known> known;
    std::uint64_t read_at = 0; ///< a time stamp
    /// Since the cost limit was last applied: what its probes cost, and the calls of the timers that may be thinned.
    double cost = 0;
    std::map<x86::Cell, double> thinnable_calls;
    /// What the slot is to start with: a vfork child goes on in its maker's frames.
    SlotCopy inheritance;
    /// The slot as it was last read, once its memory may go without another stop of the thread.
    std::optional<SlotCopy> last_copy;
    Tracer::Hold hold; ///< while it waits for a slot
    std::uint64_t opened_version = 0;
    Wait wait = Wait::none; ///< at the last read
    bool has_abandoned_timers = false;
};

/// Gives each thread of one address space a slot of its own, and points its %gs there.
class Seats {
public:
    /// `members` are the processes that run there.
    Seats(Tracer& tracer, const std::vector<Process*>& members) : tracer_(tracer), members_(members) {}
    Seats(const Seats&) = delete;

    /// For a forked child, before its thread is added.
    void inherit(const Seats& parent);
    /// Null before the first fit().
    Slab* slab() { return slab_ ? &*slab_ : nullptr; }
    const Slab* slab() const { return slab_ ? &*slab_ : nullptr; }
    const Process& process() const { return *members_.front(); }

    /// For a thread that is stopped, or any before there is a slab. It is held if there is no slot for it.
    /// Returns what a new process's slot has from its maker.
    std::optional<SlotCopy> add(Thread& thread);
    void remove(int tid);

    /// Gives every thread a slot of at least this size.
    void fit(Standstill& standstill, std::size_t extent, EventLoop& loop, const Bell::Ring& ring);
    bool has_held_threads() const { return !held_.empty(); }
    /// Maps slots for those, through one of them, while all others run on.
    void seat_held_threads();
    /// Maps slots for later threads, while the process still allows it.
    void reserve_spare_slots(Standstill& standstill);
    /// From now on, a thread for which there is no slot shares its maker's.
    void stop_growing();

    /// Zeroes cells, and takes them off the lists of open timers. The threads must be stopped.
    void clear(const Gauges::Cells& cells);
    Slot slot(const Seat& seat) const { return slot_at(seat.slot, slab_->slot_size()); }
    /// Nothing if it has no slot, or that cannot be read.
    std::optional<SlotCopy> copy(const Seat& seat) const { return seat.slot ? slot(seat).copy() : std::nullopt; }
    /// Closes the descriptors by which slots are read, if we are running out of them.
    void spare_descriptors();
    std::map<int, Seat>& all() { return seats_; }
    std::size_t size() const { return seats_.size(); }
    std::vector<int> thread_ids() const;

private:
    Slot slot_at(Address address, std::size_t size) const;
    bool take_slot(Seat& seat, SlotCopy contents);
    bool seat_stopped_thread(Seat& seat);

    Tracer& tracer_;
    const std::vector<Process*>& members_;
    std::optional<Slab> slab_;
    std::map<int, Seat> seats_;
    std::set<int> held_;
    mutable Descriptor pagemap_;
    bool may_grow_ = true;
};

} // namespace pleat
