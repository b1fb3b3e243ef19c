#pragma once

#include <cstring>
#include <fmt/core.h>

namespace pleat::link {

/// How pleatd ended, from its status as a shell would report it.
inline std::string describe_daemon_end(int status) {
    constexpr int killed = 128;
    const char* const signal = status > killed ? sigabbrev_np(status - killed) : nullptr;
    return signal ? fmt::format("pleatd was killed by SIG{}", signal)
                  : fmt::format("pleatd exited with status {}", status);
}

} // namespace pleat::link
