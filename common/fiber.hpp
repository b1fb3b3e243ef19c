#pragma once

#include "common/event_loop.hpp"

#include <atomic>
#include <deque>
#include <list>
#include <mutex>
#include <optional>

// Long work on the event loop's thread. The daemon's one thread must answer traced programs at once, so whatever can
// take more than a millisecond runs in a fiber, which has its own stack and hands the thread back to the loop:
//
// - at yield_if_due(), once it has run for a short slice;
// - during in_background(), which gives a computation to another thread;
// - in wait_until() and sleep_for().
//
// Anything may have changed when a fiber goes on: a process may have ended, a container may have grown. The first two
// do their work in place outside a fiber or under Yielding(false), so shared code can use them for all its callers.
// None may be used while an exception is being handled.
namespace pleat {

class Fiber;

/// Owns fibers, and runs them a slice at a time between the loop's other work.
class FiberGroup {
public:
    explicit FiberGroup(EventLoop& loop);
    /// Unwinds those that have not ended.
    ~FiberGroup();
    FiberGroup(const FiberGroup&) = delete;

    /// The first slice runs at once, unless the caller is a fiber. What `work` throws comes out of this or of the loop.
    void spawn(std::function<void()> work);

private:
    friend class Fiber;

    /// Returns false if no fiber was ready.
    bool run_slice();
    void run(std::list<Fiber>::iterator fiber);
    static void schedule_all();

    EventLoop& loop_;
    Timer timer_;
    std::list<Fiber> fibers_; ///< in the order of their turns
};

/// Does pieces of work one after another, in a fiber.
class WorkQueue {
public:
    explicit WorkQueue(EventLoop& loop) : fibers_(loop) {}

    /// If the queue is idle, the work starts as by FiberGroup::spawn().
    void push(std::function<void()> work);
    bool is_idle() const { return pieces_.empty(); }

private:
    std::deque<std::function<void()>> pieces_; ///< the first is under way
    FiberGroup fibers_;
};

/// Allows or forbids the present fiber to yield implicitly, until the end of the scope. A new fiber is allowed to.
class Yielding {
public:
    explicit Yielding(bool allowed);
    ~Yielding();
    Yielding(const Yielding&) = delete;

private:
    bool was_allowed_;
};

bool in_fiber();
void yield_if_due();
/// `work` may use only what no other thread changes.
void in_background(const std::function<void()>& work);
/// For a condition that another fiber brings about. Outside a fiber this runs the fibers itself, but not the loop.
void wait_until(const std::function<bool()>& condition);
/// Only in a fiber.
void sleep_for(Nanos time);

/// Empties a set or a map, yielding in between. Freeing it in the background would hold the heap's lock.
void clear_gradually(auto& container) {
    for (; !container.empty(); yield_if_due()) container.erase(container.begin());
}

/// A value that is computed once, by whichever thread or fiber first needs it.
template <class Value>
class Lazy {
public:
    bool ready() const { return ready_.load(std::memory_order_acquire); }

    /// If it takes long, `make` runs as by in_background().
    const Value& get(bool takes_long, const auto& make) {
        if (ready()) return *value_;
        const auto compute = [&] {
            const std::scoped_lock lock(mutex_);
            const Yielding while_locked(false);
            if (!value_) value_.emplace(make());
            ready_.store(true, std::memory_order_release);
        };
        if (takes_long)
            in_background(compute);
        else
            compute();
        return *value_;
    }

private:
    std::mutex mutex_;
    std::atomic<bool> ready_ = false;
    std::optional<Value> value_;
};

} // namespace pleat
