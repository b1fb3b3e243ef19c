#pragma once

#include "common/wire/codec.hpp"
#include "wire/link.h"

PLEAT_WIRE_MESSAGE(link_message);

namespace pleat::link {

/// What pleat-link writes after anything that the login scripts print, and before its first message.
inline constexpr std::string_view start_marker = "\n-- pleat-link --\n";
/// pleat-link's exit status when the daemon that it was to reach is no longer there.
constexpr int daemon_gone_status = 69;
/// With this much of its output not yet written out, a program blocks as it would on any full pipe.
constexpr std::size_t output_window = std::size_t{16} << 20;

} // namespace pleat::link
