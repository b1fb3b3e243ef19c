#pragma once

#include "platforms/linux/symbols/module.hpp"

namespace pleat {

/// Where MPICH 4 keeps the record of its derived datatypes, as linked. No symbol names it, so it is known by its first
/// contents. Nothing unless exactly one place looks like it.
std::optional<Address> find_mpich_datatypes(const Module& module);

} // namespace pleat
