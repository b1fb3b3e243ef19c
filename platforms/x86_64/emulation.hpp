#pragma once

#include "platforms/x86_64/operation.hpp"

namespace pleat::x86 {

/// The registers after a common instruction that touches no memory and cannot fault; nothing for any other.
/// Emulating one takes a hundredth of the time of a trap.
std::optional<Registers> emulate(const Operation& operation, const Registers& before);

} // namespace pleat::x86
