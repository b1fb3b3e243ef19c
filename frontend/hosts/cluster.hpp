#pragma once

#include "common/link/adoption_server.hpp"
#include "common/link/invitation.hpp"
#include "common/link/tls.hpp"
#include "frontend/hosts/local_daemon.hpp"
#include "frontend/hosts/remote_host.hpp"
#include "frontend/hosts/ssh_process.hpp"

namespace pleat {

/// Whether a command has the words `pleat exec`, even within a script that it gives to a shell.
bool mentions_pleat_exec(const std::vector<std::string>& command);

/// A run's other hosts: those that it reaches through ssh, and those that connect to it when a launcher runs `pleat
/// exec`.
class Cluster {
public:
    Cluster(EventLoop& loop, Children& children, Hosts& hosts, ClusterOptions options,
            std::function<void(int status)> note_status);

    /// The host at this ssh destination. A program needs a pleat-link of its own; targets share one.
    RemoteHost& reach(const std::string& destination, bool for_program = false);
    /// If a command may run `pleat exec`: begins to listen, and returns what must be in the command's environment.
    std::optional<link::Invitation> invite(const std::vector<std::string>& command, LocalDaemon& local);
    /// Takes no more hosts, and gives up those not yet reached.
    void close();
    /// The user is impatient. Gives up the hosts not yet reached, and from the second time those that are cut off.
    void interrupt();

    std::list<RemoteHost>& members() { return members_; }
    bool any(bool (RemoteHost::*holds)() const) const;
    bool is_over() const;

private:
    /// How one pleat-link is reached. A new ssh process takes over whenever the connection breaks.
    struct SshRoute {
        SshRoute(EventLoop& loop, std::string to) : destination(std::move(to)), timer(loop) {}

        std::string destination;
        std::string proxy = link::random_hex(8); ///< names the pleat-link's local socket
        RemoteHost* host = nullptr;
        std::optional<SshProcess> ssh;
        Timer timer;
        Nanos last_attempt = 0;
        int times_busy = 0; ///< transient failures since any host last answered
        bool has_answered = false;
    };

    void connect_later(SshRoute& route, Nanos interval);
    void start_queued();
    void start_ssh(SshRoute& route);
    void ssh_failed(SshRoute& route, const SshProcess::Failure& failure);
    void listen(LocalDaemon& local);
    void admit(const link::TlsListener::Client& client, std::unique_ptr<wire::Transport> transport);

    Children& children_;
    ClusterOptions options_;
    OutputWriter output_;
    RemoteHost::Context context_;
    std::list<RemoteHost> members_;
    bool closed_ = false;
    bool interrupted_ = false;

    std::list<SshRoute> routes_;
    std::deque<SshRoute*> queued_;
    std::size_t connecting_ = 0;

    std::optional<link::Invitation> invitation_;
    std::optional<link::TlsListener> listener_;
    std::optional<link::AdoptionServer> adoption_server_;
    std::map<std::string, RemoteHost*> joined_; ///< by TLS identity
    std::set<std::string> refused_;             ///< the addresses that the user has been told of
};

} // namespace pleat
