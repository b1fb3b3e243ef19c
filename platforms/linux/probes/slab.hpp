#pragma once

#include "common/event_loop.hpp"
#include "platforms/linux/probes/slot.hpp"
#include "platforms/linux/probes/standstill.hpp"

namespace pleat {

/// Memory shared with a program and the children that it forks: a slot for each thread, and a bell by which a
/// thread asks for the daemon. It has no name in any file system, and the program keeps no descriptor for it.
class Slab {
public:
    /// Those that the process has mapped, be they ours or a killed daemon's.
    static std::vector<Mapping> find_all(const Process& process);
    /// Whether this is the futex word on which probes wait for the daemon.
    static bool is_owner_word(const Process& process, Address word);

    /// `ring` is posted to the loop. Fails if the program cannot map it.
    Slab(Standstill& standstill, std::size_t slot_size, std::size_t slots, EventLoop& loop, std::function<void()> ring);
    ~Slab();

    /// Makes sure that the first slots can be written: a page that was refused later would be SIGBUS in the program.
    bool reserve(std::size_t slots);
    /// A slot that holds what another did, or nothing if all are taken.
    std::optional<std::size_t> take(const Slot::Copy& contents);
    bool is_nearly_full() const { return offset_of(8 * free_.size()) < size_; }
    void give_back(std::size_t index) { free_.push_back(index); }
    Slot slot(std::size_t index) const {
        return {{local_ + offset_of(index), slot_size_}, file_.get(), offset_of(index)};
    }
    Address address_of(std::size_t index) const { return remote_ + offset_of(index); }
    std::size_t slot_size() const { return slot_size_; }
    Mapping mapping() const { return {remote_, remote_ + size_}; }
    /// Lets threads whose SLOT_WAITING has been cleared go on at once.
    void wake_waiters() const;

private:
    class Listener;

    std::size_t offset_of(std::size_t index) const;
    void create(Errand& errand, const Process& process);

    std::size_t slot_size_;
    std::size_t size_;
    std::size_t reserved_ = 0; ///< slots
    Descriptor file_;          ///< kept only if there are pages to reserve or holes to find
    std::uint8_t* local_ = nullptr;
    Address remote_ = 0;
    std::vector<std::size_t> free_;
    std::unique_ptr<Listener> listener_;
};

} // namespace pleat
