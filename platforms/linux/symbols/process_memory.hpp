#pragma once

#include "platforms/elf/memory_reader.hpp"

namespace pleat {

/// Reads without stopping anything. Returns how many bytes could be read.
std::size_t read_memory(int tid, Address address, std::span<std::uint8_t> bytes);

inline MemoryReader memory_of(int tid) { return std::bind_front(read_memory, tid); }

} // namespace pleat
