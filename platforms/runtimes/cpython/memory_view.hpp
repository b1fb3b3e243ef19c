#pragma once

#include "platforms/elf/memory_reader.hpp"

#include <array>

namespace pleat::cpython {

/// A process's memory for the length of one sample. A block costs little more to read than a word, and frames lie
/// close together, so the last blocks are kept. The number of reads is limited, which bounds any walk's time.
class MemoryView {
public:
    MemoryView(const MemoryReader& memory, int most_reads) : memory_(memory), reads_left_(most_reads) {}

    /// Whether all could be read.
    bool read(Address address, std::span<std::uint8_t> bytes);
    /// 0 where it cannot be read.
    template <class Value = Address>
    Value at(Address address) {
        Value value{};
        return read(address, {reinterpret_cast<std::uint8_t*>(&value), sizeof value}) ? value : Value{};
    }
    bool is_spent() const { return reads_left_ <= 0; }

private:
    /// A mapping is a multiple of this, so a block can be read whole or not at all.
    static constexpr Address block_size = 2048;
    static constexpr std::size_t blocks = 16;

    const MemoryReader& memory_;
    int reads_left_;
    std::array<Address, blocks> starts_{}; ///< 0 for an empty one
    std::size_t last_used_ = 0;
    std::size_t oldest_ = 0;
    std::array<std::array<std::uint8_t, block_size>, blocks> bytes_;
};

} // namespace pleat::cpython
