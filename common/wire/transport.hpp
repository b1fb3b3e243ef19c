#pragma once

#include "common/descriptor.hpp"

#include <span>
#include <string_view>
#include <sys/socket.h>

namespace pleat::wire {

/// Moves bytes over a connected socket without blocking. Results and errno are as from recv and send.
class Transport {
public:
    explicit Transport(Descriptor socket) : socket_(std::move(socket)) {}
    virtual ~Transport() = default;

    int socket() const { return socket_.get(); }
    virtual ssize_t read(std::span<char> room) { return recv(socket(), room.data(), room.size(), MSG_DONTWAIT); }
    virtual ssize_t write(std::string_view bytes) {
        return send(socket(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    /// read() has something to give, though the socket may not become readable.
    virtual bool has_buffered_input() const { return false; }

private:
    Descriptor socket_;
};

} // namespace pleat::wire
