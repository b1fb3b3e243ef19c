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

/// Takes connections from those who know the secret. The client must be the first to send.
class TlsListener {
public:
    struct Client {
        std::string identity; ///< the name that it gave itself
        std::string address;
    };
    struct Handlers {
        std::function<void(const Client&, std::unique_ptr<wire::Transport>)> accepted;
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

/// Connects to several addresses of one listener at once, and keeps the first connection that works.
class TlsConnector {
public:
    /// Called once, from the event loop, with a connection or else what went wrong. It may destroy the connector.
    using Done = std::function<void(std::unique_ptr<wire::Transport>, const std::string& problem)>;

    /// `endpoints` are numeric, and there is at least one.
    TlsConnector(EventLoop& loop, const std::vector<Endpoint>& endpoints, const std::string& secret,
                 const std::string& identity, Done done);
    ~TlsConnector();

private:
    void finish(std::unique_ptr<wire::Transport> transport);

    Done done_;
    std::list<Handshake> handshakes_;
    std::vector<std::string> problems_; ///< one for each handshake that has failed
};

} // namespace pleat::link
