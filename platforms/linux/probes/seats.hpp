#pragma once

#include "platforms/linux/probes/gauges.hpp"
#include "platforms/linux/probes/slab.hpp"

namespace pleat {

/// A thread's slot, and what has been reported from it.
struct Seat {
    Thread* thread = nullptr;
    std::optional<std::size_t> index;
    Slot slot;
    /// For each word of the slot, as last read.
    std::vector<std::int64_t> reported;
    /// What the slot is to start with: a forked thread goes on in its maker's frames.
    std::vector<std::uint8_t> inheritance;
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
    /// `maker` has the seats in which a forked thread finds the one that it comes from.
    void add(Thread& thread, const Seats* maker);
    void remove(int tid);

    bool fit(std::size_t extent) const;
    void move_to_new_slab(Standstill& standstill, std::size_t extent);
    /// Lets threads that got no slot share their makers'.
    void release_unseated();
    /// From now on no thread waits for the daemon, or for a slot.
    void close();

    /// Zeroes cells, and takes them off the lists of open timers.
    void clear(const std::vector<Gauges::Range>& ranges);
    void wake_waiters() const { slab_->wake_waiters(); }
    std::map<int, Seat>& all() { return seats_; }

private:
    bool take_slot(Seat& seat, Slab& slab);

    Tracer& tracer_;
    EventLoop& loop_;
    std::function<void()> ring_;
    std::shared_ptr<Slab> slab_;
    std::map<int, Seat> seats_;
    bool closed_ = false;
};

} // namespace pleat
