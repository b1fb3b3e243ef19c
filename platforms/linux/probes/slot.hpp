#pragma once

#include "platforms/x86_64/probe_code.hpp"

#include <atomic>
#include <map>
#include <vector>

namespace pleat {

/// One thread's part of a slab. The program writes it at any time, and nothing in it is trusted.
///
/// With many probes a thread writes few of its pages. The rest are holes in the slab's file and take no memory, as
/// long as we do not read them.
class Slot {
public:
    /// The bytes that have been written, by where they begin.
    using Copy = std::map<x86::Cell, std::vector<std::uint8_t>>;

    /// Up to this size, reading all of one is quicker than asking for its holes.
    static constexpr std::size_t largest_read_whole = 16 << 10;

    Slot() = default;
    Slot(std::span<std::uint8_t> bytes, int file, std::size_t offset) : bytes_(bytes), file_(file), offset_(offset) {}

    template <class Word = std::uint64_t>
    std::atomic_ref<Word> at(std::uint32_t offset) const {
        return std::atomic_ref(*reinterpret_cast<Word*>(bytes_.data() + offset));
    }
    bool holds(std::size_t offset, std::size_t size) const { return offset % 8 == 0 && offset + size <= bytes_.size(); }
    std::span<std::uint8_t> bytes() const { return bytes_; }

    /// Visits the entries, of a map by cells, whose cells may have been written.
    void each_written(auto& by_cell, const auto& visit) const {
        for (const auto [begin, end] : written())
            for (auto entry = by_cell.lower_bound(begin); entry != by_cell.end() && entry->first < end; ++entry)
                visit(entry->first, entry->second);
    }

    Copy copy() const;
    /// All that the copy lacks becomes 0.
    void assign(const Copy& copy) const;

private:
    struct Stretch {
        x86::Cell begin;
        x86::Cell end;
    };

    std::vector<Stretch> written() const;

    std::span<std::uint8_t> bytes_;
    int file_ = -1;
    std::size_t offset_ = 0;
};

} // namespace pleat
