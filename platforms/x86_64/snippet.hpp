#pragma once

#include "platforms/arch/probe_code.hpp"
#include "platforms/x86_64/code.hpp"

namespace pleat::x86 {

/// The code of that name in asm/.
const Code& snippet(std::string_view name);
/// The same with a value for its CELL.
Code snippet(std::string_view name, Cell cell);

} // namespace pleat::x86
