#pragma once

#include "platforms/x86_64/code.hpp"

namespace pleat::x86 {

/// Where some of a probe's data lies in each thread's slot.
using Cell = std::uint32_t;

/// The code of that name in asm/.
const Code& snippet(std::string_view name);
/// The same with a value for its CELL.
Code snippet(std::string_view name, Cell cell);

} // namespace pleat::x86
