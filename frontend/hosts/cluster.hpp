#pragma once

#include "common/link/adoption_server.hpp"
#include "common/link/invitation.hpp"
#include "common/link/tls.hpp"
#include "frontend/hosts/local_daemon.hpp"
#include "frontend/hosts/remote_host.hpp"
#include "frontend/hosts/ssh_call.hpp"

namespace pleat {

/// Also within a shell's script.
bool mentions_pleat_exec(const std::vector<std::string>& command);

/// A run's other hosts: those that it calls through ssh, and those that call it when a launcher runs `pleat exec`.
class Cluster {
public:
    Cluster(EventLoop& loop, Children& children, Hosts& hosts, ClusterOptions options,
            std::function<void(int status)> note_status);

    /// The host at this ssh destination. A new call is made unless there is one that will do.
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
    /// The way to a host through ssh.
    struct Route {
        Route(EventLoop& loop, std::string to) : destination(std::move(to)), timer(loop) {}

        std::string destination;
        std::string proxy = link::random_hex(8); ///< names its local socket there
        RemoteHost* host = nullptr;
        std::optional<SshCall> call;
        Timer timer;
        Nanos last_dialled = 0;
        int times_busy = 0;
        bool has_answered = false;
    };

    void dial_soon(Route& route, Nanos interval);
    void dial_waiting();
    void dial(Route& route);
    void call_failed(Route& route, const SshCall::Failure& failure);
    void listen(LocalDaemon& local);
    void admit(const std::string& identity, std::unique_ptr<wire::Transport> transport);

    Children& children_;
    ClusterOptions options_;
    RemoteHost::Surroundings around_;
    std::list<RemoteHost> members_;
    bool closed_ = false;
    bool interrupted_ = false;

    std::list<Route> routes_;
    std::deque<Route*> waiting_to_dial_;
    std::size_t dialling_ = 0;

    std::optional<link::Invitation> invitation_;
    std::optional<link::TlsListener> listener_;
    std::optional<link::AdoptionServer> adoption_server_;
    std::map<std::string, RemoteHost*> joined_;
    std::set<std::string> refused_;
    OutputWriter output_;
};

} // namespace pleat
