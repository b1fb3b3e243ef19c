#pragma once

#include <string_view>

namespace pleat {

/// Writes a line of pleat's own to standard error, and to the log.
void say(std::string_view text);

} // namespace pleat
