#pragma once

#include <cstdint>

namespace pleat {

/// What the kernel told the process's program at its start under this `AT_` type; 0 if nothing, or if it is hidden.
std::uint64_t auxiliary_value(int tid, std::uint64_t type);

} // namespace pleat
