#pragma once

#include "common/wire/transport.hpp"

#include <memory>
#include <string>

struct ssl_st;

namespace pleat::link {

/// Encrypts and decrypts the records of a connection whose handshake is done.
///
/// Asio's stream could do that too, but it holds 34 KB of buffers for as long as it lives, and a frontend may have
/// thousands of connections. This holds none between two calls.
class TlsTransport final : public wire::Transport {
public:
    /// Shares `ssl`, which its former owner must not use again. `received` is what that has decrypted already.
    TlsTransport(Descriptor socket, ssl_st* ssl, std::string received);

    /// `room` must be larger than a record.
    ssize_t read(std::span<char> room) override;
    ssize_t write(std::string_view bytes) override;
    bool has_buffered_input() const override { return !received_.empty(); }

private:
    /// Turns what OpenSSL returns into a result and an errno as from recv or send.
    ssize_t outcome(int result) const;

    std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
    std::string received_; ///< came in together with the handshake
};

} // namespace pleat::link
