#pragma once

#include "common/link/tcp.hpp"
#include "common/time.hpp"

#include <optional>

namespace pleat {

/// How a run and its other hosts reach each other.
struct ClusterOptions {
    std::string ssh = "ssh"; ///< for a shell
    std::string pleatd;      ///< empty: where it is on this host, or else on the remote PATH
    /// Where hosts may join. Without it the run listens, on every address, only if its command has `pleat exec`.
    std::optional<link::Endpoint> listen;
    /// How long each side waits for the other after they are cut off.
    Nanos patience = 60 * second;
};

/// A process to attach to.
struct Target {
    std::string host; ///< empty: this one
    std::string process;

    /// Reads [HOST:]PID|NAME. An IPv6 address goes in brackets. Fails on a bad name for a host.
    static Target parse(const std::string& text);
    std::string text() const;
};

/// Fails unless ssh would take this for a host, with or without `USER@`.
void check_host_name(const std::string& destination);

} // namespace pleat
