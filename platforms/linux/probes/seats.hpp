#pragma once

#include "platforms/linux/probes/gauges.hpp"
#include "platforms/linux/probes/slab.hpp"

#include <unordered_map>

namespace pleat {

/// A thread's slot, and what has been reported from it.
struct Seat {
    /// A gauge as it was last read.
    struct Known {
        std::int64_t amount = 0; ///< of a timer, in ticks
        std::int64_t timed = 0;  ///< calls
        std::uint64_t call = 0;  ///< tells the call that a timer was in from its others
    };

    Thread* thread = nullptr;
    std::optional<std::size_t> index;
    Slot slot;
    std::unordered_map<x86::Cell, Known> known;
    std::uint64_t read_at = 0; ///< a time stamp
    /// Since the cost limit was last applied: what its probes cost, and the calls of the timers that may be thinned.
    double cost = 0;
    std::map<x86::Cell, double> thinnable_calls;
    /// What the slot is to start with: a forked thread goes on in its maker's frames.
    Slot::Copy inheritance;
    Tracer::Hold hold; ///< while it waits for a slot
    std::uint64_t opened_version = 0;
};

/// Gives each thread of one address space a slot of its own, and points its %gs there.
class Seats {
public:
    Seats(Tracer& tracer, EventLoop& loop, std::function<void()> ring)
        : tracer_(tracer), loop_(loop), ring_(std::move(ring)) {}
    ~Seats();
    Seats(const Seats&) = delete;

    /// For a forked child, which has its parent's slab mapped.
    void share_slab(const Seats& parent) { slab_ = parent.slab_; }
    bool has_slab() const { return slab_ != nullptr; }

    /// For a thread that is stopped, or any before there is a slab. It is held if there is no slot for it.
    void add(Thread& thread, const Seat* maker);
    /// The seat of the thread that has just forked this one.
    Seat* maker_of(const Thread& thread);
    void remove(int tid);

    bool fit(std::size_t extent) const;
    void move_to_new_slab(Standstill& standstill, std::size_t extent);
    /// Lets threads that got no slot share their makers'.
    void release_unseated();
    /// From now on no thread waits for the daemon, or for a slot.
    void close();

    /// Zeroes cells, and takes them off the lists of open timers.
    void clear(const Gauges::Cells& cells);
    /// The threads that wait for the daemon, each with its SLOT_WANTED.
    using Waiters = std::map<int, Address>;
    Waiters waiters() const;
    void wake(const Waiters& waiters);
    std::map<int, Seat>& all() { return seats_; }

private:
    bool take_slot(Seat& seat, Slab& slab);
    void give_back_slot(const Seat& seat);

    Tracer& tracer_;
    EventLoop& loop_;
    std::function<void()> ring_;
    std::shared_ptr<Slab> slab_;
    std::map<int, Seat> seats_;
    std::size_t seated_ = 0; ///< how many have a slot
    bool closed_ = false;
};

} // namespace pleat
