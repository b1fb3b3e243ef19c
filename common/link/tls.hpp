#pragma once

#include "common/link/tcp.hpp"
#include "common/wire/acceptor.hpp"
#include "common/wire/transport.hpp"

#include <list>

// TLS 1.3 with a pre-shared key and no certificates: each end proves that it knows the run's secret.
// A process that uses this must not die of SIGPIPE.
namespace pleat::link {

/// Random bytes from the kernel, as hexadecimal digits.
std::string random_hex(std::size_t bytes);

class Handshake;

/// Takes connections from those who know the secret.
class TlsListener {
public:
    struct Handlers {
        /// `identity` is what the caller calls itself.
        std::function<void(const std::string& identity, std::unique_ptr<wire::Transport>)> accepted;
        std::function<void(const std::string& address, const std::string& reason)> refused;
    };

    TlsListener(EventLoop& loop, Descriptor listener, std::string secret, Handlers handlers);
    ~TlsListener();

private:
    void admit(Descriptor socket);

    EventLoop& loop_;
    std::string secret_;
    Handlers handlers_;
    std::list<Handshake> handshakes_;
    wire::Acceptor acceptor_;
};

/// Calls several addresses of one listener at once, and keeps the first connection that works.
class TlsCall {
public:
    /// Called once, from the event loop, with a connection or else what went wrong. It may destroy the call.
    using Done = std::function<void(std::unique_ptr<wire::Transport>, const std::string& problem)>;

    TlsCall(EventLoop& loop, const std::vector<Endpoint>& endpoints, const std::string& secret,
            const std::string& identity, Done done);
    ~TlsCall();

private:
    void finish(std::unique_ptr<wire::Transport> transport);

    Done done_;
    Timer unroutable_;
    std::list<Handshake> handshakes_;
    std::size_t pending_ = 0;
    std::vector<std::string> problems_;
};

} // namespace pleat::link
