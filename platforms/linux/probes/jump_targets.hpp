#pragma once

#include "platforms/linux/probes/data_memory.hpp"

namespace pleat {

/// A process's table of the targets of tail calls that the daemon has seen. For any other, a timed frame waits.
/// It starts in the control page, and moves out when it has to grow.
class JumpTargets {
public:
    /// Puts it into a new control page, or one that a fork has wiped.
    void write_all(const Process& process, const DataMemory& data_memory) const;
    /// If the table is full, this forgets the others.
    void add(const Process& process, const DataMemory& data_memory, Address target, bool followed);
    void clear(const Process& process, const DataMemory& data_memory);

    bool is_full() const { return 2 * entries_.size() >= size_; }
    bool wants_to_grow() const { return is_full() && size_ < most_entries; }
    /// Empties it, too. All threads must be stopped. The old table stays, as one may be reading it.
    void grow(RemoteSyscalls& remote, const Process& process, DataMemory& data_memory);

private:
    static constexpr std::size_t most_entries = std::size_t{1} << (32 - KNOWN_SHIFT);

    Address address(const DataMemory& data_memory) const {
        return data_memory.control_page() + CONTROL_FIRST_TARGETS + moved_by_;
    }
    void write_table(const Process& process, const DataMemory& data_memory) const;

    std::size_t size_ = 256;
    Address moved_by_ = 0;
    std::map<std::size_t, Address> entries_;
};

} // namespace pleat
