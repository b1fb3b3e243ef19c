#pragma once

#include "platforms/linux/probes/accumulators.hpp"
#include "platforms/linux/probes/all_stop.hpp"
#include "platforms/linux/probes/data_memory.hpp"

#include <unordered_map>

namespace pleat {

/// A thread's slot, and what has been reported from it.
struct ProbedThread {
    /// An accumulator as it was last read.
    struct Known {
        std::int64_t amount = 0; ///< of a timer, in ticks
        std::int64_t timed = 0;  ///< calls
        std::uint64_t call = 0;  ///< identifies the call that a timer was timing
        std::uint32_t thinning = 0;
        bool abandoned = false; ///< that call's frame has gone, and its timer has yet to be stopped
    };

    enum class Wait : std::uint8_t { none, unanswered, given_up };

    Thread* thread = nullptr;
    Address slot = 0; ///< 0 while it has none
    std::unordered_map<arch::Cell, Known> known;
    std::uint64_t read_at = 0; ///< a time stamp
    /// Since the cost limit was last applied: what its probes cost, and the calls of the timers that may be thinned.
    double cost = 0;
    std::map<arch::Cell, double> thinnable_calls;
    /// The first contents of its slot. A vfork child needs its parent's running timers, since it shares those frames.
    SlotCopy inheritance;
    /// The slot as it was last read, once its memory may go without another stop of the thread.
    std::optional<SlotCopy> last_copy;
    Tracer::Hold hold; ///< while it waits for a slot
    std::uint64_t opened_version = 0;
    Wait wait = Wait::none; ///< at the last read
    bool has_abandoned_timers = false;
};

/// Gives each thread of one address space a slot of its own, and points its slot pointer there.
class ProbedThreads {
public:
    /// `members` are the processes that run there.
    ProbedThreads(Tracer& tracer, const std::vector<Process*>& members) : tracer_(tracer), members_(members) {}
    ProbedThreads(const ProbedThreads&) = delete;

    /// For a forked child, before its thread is added.
    void inherit(const ProbedThreads& parent);
    /// Null before the first fit().
    DataMemory* data_memory() { return data_memory_ ? &*data_memory_ : nullptr; }
    const DataMemory* data_memory() const { return data_memory_ ? &*data_memory_ : nullptr; }
    const Process& process() const { return *members_.front(); }

    /// For a thread that is stopped, or any before there is data memory. It is held if there is no slot for it.
    /// Returns what a new process's slot has from its creator.
    std::optional<SlotCopy> add(Thread& thread);
    void remove(int tid);

    /// Gives every thread a slot of at least this size.
    void fit(AllStop& all_stop, std::size_t extent, EventLoop& loop, const FutexPage::OnWake& on_wake);
    bool has_held_threads() const { return !held_.empty(); }
    /// Maps slots for the held threads, by system calls in one of them. All other threads run on.
    void give_held_threads_slots();
    /// Maps slots for later threads, while the process still allows it.
    void reserve_spare_slots(AllStop& all_stop);
    /// From now on, a thread for which there is no slot shares that of the thread that created it.
    void stop_growing();

    /// Zeroes cells, and takes them off the lists of open timers. The threads must be stopped.
    void clear(const Accumulators::Cells& cells);
    Slot slot(const ProbedThread& probed) const { return slot_at(probed.slot, data_memory_->slot_size()); }
    /// Nothing if it has no slot, or that cannot be read.
    std::optional<SlotCopy> copy(const ProbedThread& probed) const {
        return probed.slot ? slot(probed).copy() : std::nullopt;
    }
    /// Closes the descriptors by which slots are read, if we are running out of them.
    void spare_descriptors();
    std::map<int, ProbedThread>& all() { return threads_; }
    std::size_t size() const { return threads_.size(); }
    std::vector<int> thread_ids() const;

private:
    Slot slot_at(Address address, std::size_t size) const;
    bool take_slot(ProbedThread& probed, SlotCopy contents);
    bool give_stopped_thread_slot(ProbedThread& probed);

    Tracer& tracer_;
    const std::vector<Process*>& members_;
    std::optional<DataMemory> data_memory_;
    std::map<int, ProbedThread> threads_;
    std::set<int> held_;
    mutable Descriptor pagemap_;
    bool may_grow_ = true;
};

} // namespace pleat
