#pragma once

#include <span>
#include <string>
#include <string_view>

namespace pleat {

/// Of ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);
bool equal_in_any_case(std::string_view left, std::string_view right);
/// Without blanks and line ends at either end.
std::string_view trimmed(std::string_view text);
std::string joined(std::span<const std::string> parts, std::string_view separator);
/// "a, b and c".
std::string listed(std::span<const std::string> names, std::string_view conjunction = "and");
/// Safe to show on a terminal: control characters and bytes that are not UTF-8 become `\xNN`.
std::string printable(std::string_view text);
/// One word for a POSIX shell.
std::string shell_quoted(std::string_view word);

} // namespace pleat
