#pragma once

#include "platforms/elf/memory_reader.hpp"

namespace pleat {

/// The words of a stack from `top` upwards, as they were when the registers were taken.
struct StackCopy {
    Address top = 0;
    std::span<const std::uint64_t> words;

    bool holds(Address address) const { return (address - top) / sizeof(Address) < words.size(); }
};

/// Reads from the copy what lies within it, and anything else from `memory`.
MemoryReader stack_reader(StackCopy copy, MemoryReader memory);

/// The same for one walk, which reads many single words: it reads ahead.
class StackMemory {
public:
    StackMemory(StackCopy copy, MemoryReader memory) : copy_(copy), memory_(std::move(memory)) {}

    std::optional<Address> at(Address address);
    /// As a MemoryReader.
    std::size_t read(Address address, std::span<std::uint8_t> bytes);
    bool outran_copy() const { return outran_copy_; }

private:
    StackCopy copy_;
    MemoryReader memory_;
    std::array<std::uint64_t, 4096> window_;
    std::size_t next_read_ = 512; ///< in words; most stacks end within the first
    Address window_start_ = 0;
    std::size_t window_size_ = 0;
    bool outran_copy_ = false;
};

} // namespace pleat
