#pragma once

#include "platforms/arch/probe_code.hpp"
#include "platforms/linux/tracing/process.hpp"

#include <array>
#include <cstring>

namespace pleat {

/// What a slot held when it was read. Nothing in it is trusted. The parts that were never written read as 0.
class SlotCopy {
public:
    template <class Word = std::uint64_t>
    Word get(arch::Cell offset) const {
        Word word{};
        if (const auto at = find(offset, sizeof word)) std::memcpy(&word, &bytes_[*at], sizeof word);
        return word;
    }

    /// These two leave out the parts that were never written.
    template <class Word>
    void set(arch::Cell offset, Word word) {
        if (const auto at = find(offset, sizeof word)) std::memcpy(&bytes_[*at], &word, sizeof word);
    }
    void zero(arch::Cell offset, std::size_t size);

    /// Visits the entries, of a map by cells, whose cells may have been written.
    void each_written(const auto& by_cell, const auto& visit) const {
        for (const Stretch& stretch : stretches_)
            for (auto entry = by_cell.lower_bound(stretch.begin); entry != by_cell.end() && entry->first < stretch.end;
                 ++entry)
                visit(entry->first, entry->second);
    }

    /// Likewise, but only those that begin in a cache line which is not all 0. Few do, and this is much quicker.
    void each_used(const auto& by_cell, const auto& visit) const {
        static constexpr std::array<std::uint8_t, TIMER_SIZE> unused{};
        for (const Stretch& stretch : stretches_) {
            for (arch::Cell line = stretch.begin; line < stretch.end; line += TIMER_SIZE) {
                if (std::memcmp(&bytes_[stretch.at + (line - stretch.begin)], unused.data(), TIMER_SIZE) == 0) continue;
                for (auto entry = by_cell.lower_bound(line); entry != by_cell.end() && entry->first < line + TIMER_SIZE;
                     ++entry)
                    visit(entry->second);
            }
        }
    }

private:
    friend class Slot;

    struct Stretch {
        arch::Cell begin;
        arch::Cell end;
        std::size_t at; ///< in bytes_
    };

    void add(arch::Cell begin, arch::Cell end);
    std::optional<std::size_t> find(arch::Cell offset, std::size_t size) const;

    std::vector<Stretch> stretches_;
    std::vector<std::uint8_t> bytes_;
    mutable std::size_t last_found_ = 0; ///< among the stretches
};

/// One thread's counters, in its process's private memory. All of these fail quietly once that is gone.
///
/// With many probes a thread writes few of its slot's pages. The rest take no memory, and are not read.
class Slot {
public:
    /// Up to this size, reading all of one is quicker than asking which pages it has.
    static constexpr std::size_t largest_read_whole = 16 << 10;

    /// `pagemap` is the process's file of that name, or -1.
    Slot(const Process& process, int pagemap, Address address, std::size_t size)
        : process_(process), pagemap_(pagemap), address_(address), size_(size) {}

    /// Reads it without stopping the thread.
    std::optional<SlotCopy> copy() const;
    /// Writes back a copy of itself.
    bool store(const SlotCopy& copy) const;
    /// Makes it a new slot that holds what another did, if any, and 0 elsewhere.
    bool start(SlotCopy contents, Address control_page, bool vforked) const;

    template <class Word = std::uint64_t>
    Word get(arch::Cell offset) const {
        Word word{};
        read_data(process_, address_ + offset, {reinterpret_cast<std::uint8_t*>(&word), sizeof word});
        return word;
    }
    template <class Word>
    void set(arch::Cell offset, const Word& word) const {
        write(offset, bytes_of(word));
    }
    bool write(arch::Cell offset, std::span<const std::uint8_t> bytes) const {
        return offset + bytes.size() <= size_ && write_data(process_, address_ + offset, bytes);
    }

    /// Where they can, these go through the descriptor of the process's memory. It never leads to the memory of a later
    /// program, and it still works when the process has dropped its privileges or forbidden tracing.
    static bool read_data(const Process& process, Address address, std::span<std::uint8_t> bytes);
    static bool write_data(const Process& process, Address address, std::span<const std::uint8_t> bytes);

private:
    /// With 0 in each part that has been written.
    SlotCopy blank_copy() const;

    const Process& process_;
    int pagemap_;
    Address address_;
    std::size_t size_;
};

} // namespace pleat
