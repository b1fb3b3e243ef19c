#pragma once

#include "common/descriptor.hpp"
#include "common/event_loop.hpp"

#include <string>
#include <vector>

// TCP, by Asio. The sockets that these functions return do not block, and are closed on exec.
namespace pleat::link {

struct Endpoint {
    std::string address;
    std::string port;

    /// Reads ADDRESS:PORT, with an IPv6 address in brackets. Fails with the cause.
    static Endpoint parse(const std::string& text);
    std::string text() const;
};

struct Listener {
    Descriptor socket;
    Endpoint endpoint; ///< numeric, with the port that the kernel chose if 0 was asked for
};

/// Listens on exactly that address; on every address of this host if it is empty.
Listener listen_at(EventLoop& loop, const Endpoint& endpoint);

/// The numeric addresses of a host's name. It blocks, and fails with the bare cause.
std::vector<Endpoint> resolve(const Endpoint& endpoint);
/// Connects to a numeric address. It blocks for at most `timeout`, and fails with the bare cause.
Descriptor connect_within(const Endpoint& endpoint, Nanos timeout);

/// The numeric addresses at which other hosts may reach this one, or the loopback address if there is none.
std::vector<std::string> own_addresses();

} // namespace pleat::link
