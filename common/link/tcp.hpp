#pragma once

#include "common/descriptor.hpp"

#include <string>
#include <vector>

// None of these sockets blocks.
namespace pleat::link {

struct Endpoint {
    std::string address;
    std::string port;

    /// Reads ADDRESS:PORT, with an IPv6 address in brackets. Fails with the cause.
    static Endpoint parse(const std::string& text);
    std::string text() const;
};

/// Listens on exactly that address; on every address of this host if it is empty.
Descriptor listen_at(const Endpoint& endpoint);
/// Begins to connect to a numeric address. A failure may show only at the first write.
Descriptor start_connecting(const Endpoint& endpoint);

Endpoint own_end(int socket);
Endpoint far_end(int socket);
/// The numeric addresses at which other hosts may reach this one, or the loopback address if there is none.
std::vector<std::string> own_addresses();

} // namespace pleat::link
