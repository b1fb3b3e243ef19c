#pragma once

#include "platforms/linux/watching/declarations.hpp"
#include "platforms/linux/watching/variable.hpp"

namespace pleat {

/// Follows a path such as `.slots[3]->state` or `(0,2)%heat` from a variable. Fails with the cause.
Variable part_of(const Process& process, const Declaration& root, std::string_view path);

/// Decimal, hex or octal, as in C.
std::int64_t parse_integer(std::string_view text);
/// `a, b or c`, cut short if there are many.
std::string some_of(std::vector<std::string> names);

} // namespace pleat
