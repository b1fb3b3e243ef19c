#pragma once

#include "frontend/hosts/cluster.hpp"
#include "frontend/hosts/control.hpp"
#include "frontend/run/run_options.hpp"

namespace pleat {

/// Starts a run's daemons when they are first needed, on this host and on others, and lets them go at the end. It
/// also serves `pleat attach --run` and `pleat hosts --run`.
class DaemonPool {
public:
    /// `program_ended` gets the status of each program on another host.
    DaemonPool(EventLoop& loop, Children& children, Hosts& hosts, const RunOptions& options,
               std::function<void(int status)> program_ended);

    /// Starts it if need be.
    LocalDaemon& local();
    Cluster& cluster() { return cluster_; }
    /// `target` is [HOST:]PID|NAME.
    void attach(const std::string& target, bool with_descendants, DaemonLink::Done done);

    /// The user wants the run to end: waits for no daemon that is stopped or out of reach.
    void interrupt();
    /// Takes no more targets or hosts.
    void close();
    /// Lets each daemon exit, as soon as no program needs it.
    void dismiss();

    /// A daemon has processes that it attached to, or is about to.
    bool has_targets() const;
    /// The nodes of the hosts whose daemons have not yet said that their last process has ended.
    std::set<NodeId> busy_hosts();
    bool have_exited();

private:
    void serve(control_kind kind, const std::string& target, const ControlServer::Reply& reply);

    EventLoop& loop_;
    Children& children_;
    Hosts& hosts_;
    const RunOptions& options_;
    std::optional<LocalDaemon> local_;
    Cluster cluster_;
    ControlServer control_;
    bool closed_ = false;
};

} // namespace pleat
