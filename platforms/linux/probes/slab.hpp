#pragma once

#include "common/event_loop.hpp"
#include "platforms/linux/probes/standstill.hpp"
#include "platforms/x86_64/slot.h"

#include <atomic>

namespace pleat {

/// One thread's part of a slab. The program writes it at any time, and nothing in it is trusted.
class Slot {
public:
    Slot() = default;
    explicit Slot(std::span<std::uint8_t> bytes) : bytes_(bytes) {}

    template <class Word = std::uint64_t>
    std::atomic_ref<Word> at(std::uint32_t offset) const {
        return std::atomic_ref(*reinterpret_cast<Word*>(bytes_.data() + offset));
    }
    bool holds(std::size_t offset, std::size_t size) const { return offset % 8 == 0 && offset + size <= bytes_.size(); }
    std::span<std::uint8_t> bytes() const { return bytes_; }

private:
    std::span<std::uint8_t> bytes_;
};

/// Memory shared with a program and the children that it forks: a slot for each thread, and a bell by which a
/// thread asks for the daemon. It has no name in any file system, and the program keeps no descriptor for it.
class Slab {
public:
    /// Those that the process has mapped, be they ours or a killed daemon's.
    static std::vector<Mapping> find_all(const Process& process);

    /// `ring` is posted to the loop. Fails if the program cannot map it.
    Slab(Standstill& standstill, std::size_t slot_size, std::size_t slots, EventLoop& loop, std::function<void()> ring);
    ~Slab();

    /// Makes sure of the memory for the first slots: what a full /dev/shm refused later would be SIGBUS in the program.
    bool reserve(std::size_t slots);
    /// A slot of zeros but for its head, or nothing if all are taken.
    std::optional<std::size_t> take();
    void give_back(std::size_t index) { free_.push_back(index); }
    Slot slot(std::size_t index) const { return Slot({local_ + offset_of(index), slot_size_}); }
    Address address_of(std::size_t index) const { return remote_ + offset_of(index); }
    std::size_t slot_size() const { return slot_size_; }
    Mapping mapping() const { return {remote_, remote_ + size_}; }
    /// Lets threads whose SLOT_WAITING has been cleared go on at once.
    void wake_waiters() const;

private:
    class Listener;

    std::size_t offset_of(std::size_t index) const { return PAGE_SIZE + index * slot_size_; }
    void create(Errand& errand, const Process& process);

    std::size_t slot_size_;
    std::size_t size_;
    std::size_t reserved_ = 0;
    Descriptor file_;
    std::uint8_t* local_ = nullptr;
    Address remote_ = 0;
    std::vector<std::size_t> free_;
    std::unique_ptr<Listener> listener_;
};

} // namespace pleat
