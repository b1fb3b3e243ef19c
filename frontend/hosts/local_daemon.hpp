#pragma once

#include "common/wire/connection.hpp"
#include "frontend/hosts/hosts.hpp"
#include "frontend/process/children.hpp"

namespace pleat {

/// The pleatd on pleat's own host, in a session of its own so that the terminal's signals pass it by.
class LocalDaemon {
public:
    /// `prepare` runs in the daemon's process before it takes its standard input and output.
    LocalDaemon(
        EventLoop& loop, Children& children, Hosts& hosts, const std::vector<std::string>& arguments,
        const std::function<void()>& prepare = [] {}, std::function<void()> exited = [] {});

    DaemonLink& link() { return *link_; }
    int pid() const { return pid_; }
    /// Continues it if somebody has stopped it: until then its programs cannot take a signal, or even end.
    void wake() const;
    /// Closes the link, upon which the daemon exits.
    void dismiss();
    bool has_exited() const { return exited_; }

private:
    std::optional<wire::Connection> connection_;
    DaemonLink* link_ = nullptr;
    int pid_ = 0;
    bool exited_ = false;
};

} // namespace pleat
