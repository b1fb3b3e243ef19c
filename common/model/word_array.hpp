#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace pleat {

/// 64-bit words that take only 32 bits each for as long as all of them fit, as the amounts in most buckets do.
class WordArray {
public:
    std::size_t size() const { return cells_.size() >> wide_; }
    bool empty() const { return cells_.empty(); }
    const void* last_address() const { return &cells_.back(); }

    std::int64_t operator[](std::size_t index) const {
        if (!wide_) return cells_[index];
        std::int64_t word = 0;
        std::memcpy(&word, &cells_[2 * index], sizeof word);
        return word;
    }

    void set(std::size_t index, std::int64_t word) {
        if (!wide_ && !is_narrow(word)) widen();
        if (wide_)
            std::memcpy(&cells_[2 * index], &word, sizeof word);
        else
            cells_[index] = static_cast<std::int32_t>(word);
    }

    void push_back(std::int64_t word) {
        if (cells_.capacity() - cells_.size() < (wide_ ? 2 : 1)) make_room(1);
        cells_.push_back(0);
        if (wide_) cells_.push_back(0);
        set(size() - 1, word);
    }

    /// Adds zeros at either end.
    void pad(std::size_t before, std::size_t after);
    /// Keeps the room, as a folded histogram fills up again.
    void truncate(std::size_t kept) { cells_.resize(kept << wide_); }
    /// These two copy a run of one or more words, which must lie within the array.
    void write(std::size_t index, std::span<const std::int64_t> words);
    void read(std::size_t index, std::span<std::int64_t> words) const;

private:
    static bool is_narrow(std::int64_t word) { return word == static_cast<std::int32_t>(word); }
    void make_room(std::size_t more);
    void widen();

    std::vector<std::int32_t> cells_;
    bool wide_ = false;
};

} // namespace pleat
