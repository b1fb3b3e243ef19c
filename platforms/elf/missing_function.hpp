#pragma once

#include "platforms/elf/module.hpp"

namespace pleat {

/// Why the module has no function of this name and what to do, in sentences for the user. Empty if it has all its
/// symbols and debug information, and those know no such function. It may yield, or take up to two seconds.
std::string why_missing(const Module& module, const std::string& function);

} // namespace pleat
