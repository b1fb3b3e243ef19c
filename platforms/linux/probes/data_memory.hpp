#pragma once

#include "platforms/linux/probes/slot.hpp"
#include "platforms/linux/tracing/futex_page.hpp"

namespace pleat {

/// The memory that probes write in one address space. It is private, so a fork gives the child a copy of its own,
/// with or without the daemon, and no process can reach another's.
///
/// It begins as three pages: the futex page, the control page, and a first chunk of slots. Further chunks are mapped as
/// they are needed. Each has the address of the one before it, and the first that of the last, so any daemon can find
/// all.
class DataMemory {
public:
    /// All that the process has mapped for probes' data, be it ours or a killed daemon's, in the order to unmap it in.
    static std::vector<Mapping> find_all(const Process& process);

    /// These fail if the process cannot map the memory.
    DataMemory(RemoteSyscalls& remote, const Process& process, std::size_t slot_size, EventLoop& loop,
               const FutexPage::OnWake& on_wake);
    /// Makes sure that so many slots are free.
    void reserve(RemoteSyscalls& remote, const Process& process, std::size_t slots);
    /// Memory for other data, which stays to the end.
    Address map(RemoteSyscalls& remote, const Process& process, std::size_t size);
    /// Maps so many larger slots. From now on only these are taken.
    void enlarge_slots(RemoteSyscalls& remote, const Process& process, std::size_t slot_size, std::size_t slots);
    bool has_old_slots() const;
    /// Unmaps the smaller slots, once no thread has one.
    void unmap_old_slots(RemoteSyscalls& remote, const Process& process);

    /// For the copy that stands for a forked child: all its slots are free.
    void forked(const Process& child);

    std::optional<Address> take();
    /// Whether that slot exists and was free.
    bool take(Address slot);
    void give_back(Address slot) { free_.push_back(slot); }
    std::size_t free_slots() const { return free_.size(); }
    std::size_t slot_size() const { return slot_size_; }
    Address control_page() const { return control_page_; }
    /// Null if it has none.
    FutexPage* futex_page() const { return futex_page_.get(); }

private:
    struct Chunk {
        Address begin;
        std::size_t size;
        std::size_t slot_size; ///< 0 if it holds other data
    };

    const Chunk& add_chunk(RemoteSyscalls& remote, const Process& process, std::size_t size, std::size_t slot_size);
    void write_link(const Process& process, std::size_t chunk) const;
    bool holds_old_slots(const Chunk& chunk) const { return chunk.slot_size != 0 && chunk.slot_size != slot_size_; }
    void add_free_slots(const Chunk& chunk);

    Address control_page_ = 0;
    std::shared_ptr<FutexPage> futex_page_;
    std::size_t slot_size_;
    std::vector<Chunk> chunks_;
    std::vector<Address> free_;
};

} // namespace pleat
