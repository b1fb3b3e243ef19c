#pragma once

#include "platforms/elf/module.hpp"

#include <functional>

namespace pleat {

/// Reads the memory into which modules have been loaded. Returns how many bytes could be read.
using MemoryReader = std::function<std::size_t(Address address, std::span<std::uint8_t> bytes)>;

} // namespace pleat
