// On a remote host, pleatd and the program must outlast a broken connection to the frontend, and pleatd should stay
// small and know no network.
//
// So pleat-link stands between them and the network. It is the parent of both. Its FrontendProxy holds the session with
// the frontend, over ssh or TLS, and Program carries the program's output and exit status.
//
// Rules:
// - The program never depends on pleat-link. If that dies, the program goes on and its output is discarded.
// - When the session ends, pleat-link exits, and pleatd takes out its probes.
// - A host that joined through `pleat exec` runs no command for the frontend.
#pragma once

#include "common/link/adoption_server.hpp"
#include "common/link/invitation.hpp"
#include "common/link/tls.hpp"
#include "daemon/link/program.hpp"

namespace pleat::link {

/// The frontend's stand-in on a remote host. It starts pleatd, which sees it as an ordinary local frontend, and
/// carries the daemon's messages and the program's output over a session that survives broken connections.
class FrontendProxy {
public:
    /// `daemon_command` starts pleatd, or anything else that speaks its protocol.
    FrontendProxy(EventLoop& loop, const std::vector<std::string>& daemon_command, Nanos patience);

    /// The frontend comes, through ssh and a relay, to this local socket.
    void await_frontend(Descriptor listener);
    /// Connects to the frontend, and takes in the processes that come to `adoption_socket`.
    void join(const Invitation& invitation, Descriptor adoption_socket);

private:
    void receive(const link_message& message);
    void connect();
    void reap();
    void hold_daemon_if_behind();

    EventLoop& loop_;
    Inheritance inheritance_;
    SignalWatch signals_;
    Session frontend_;
    int daemon_pid_ = 0;
    std::optional<wire::Connection> daemon_;
    std::optional<Program> program_;

    std::optional<wire::Acceptor> relays_;

    std::optional<Invitation> invitation_;
    std::string identity_;
    std::optional<AdoptionServer> adoption_server_;
    std::optional<TlsConnector> connector_;
    Timer retry_timer_;
    bool has_joined_ = false;
};

} // namespace pleat::link
