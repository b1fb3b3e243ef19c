#include "frontend/hosts/local_daemon.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/link/daemon_end.hpp"
#include "common/wire/local_socket.hpp"

#include <sys/prctl.h>

namespace pleat {

LocalDaemon::LocalDaemon(EventLoop& loop, Children& children, Hosts& hosts, const std::vector<std::string>& arguments,
                         const std::function<void()>& prepare, std::function<void()> exited) {
    std::vector<std::string> command{installed_file("bin/pleatd")};
    command.insert(command.end(), arguments.begin(), arguments.end());
    if (access(command[0].c_str(), X_OK) != 0) fail_errno("cannot start {}, which belongs beside pleat", command[0]);

    auto ends = wire::socket_pair();
    const auto take_socket = [&] {
        prepare();
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGCONT);
        dup2(ends.second.get(), STDIN_FILENO);
        dup2(ends.second.get(), STDOUT_FILENO);
    };
    // The end of its messages and its exit status come in either order, and the link is lost once both have.
    struct End {
        bool hung_up = false;
        std::string how;
    };
    const auto end = std::make_shared<End>();
    const auto reaped = [this, end, &hosts, exited = std::move(exited)](int status) {
        exited_ = true;
        end->how = link::describe_daemon_end(status);
        if (end->hung_up) link_->lost(end->how);
        exited();
        hosts.events.changed();
    };
    const auto closed = [this, end](const std::string& fault) {
        end->hung_up = true;
        if (exited_ || !fault.empty()) link_->lost(exited_ ? end->how : fault);
    };
    pid_ = children.start_helper(command, take_socket, reaped);
    connection_.emplace(loop, std::move(ends.first),
                        wire::Connection::Handlers{[this](std::string_view frame) { link_->receive(frame); }, closed});
    link_ = &hosts.add(*connection_, "this host", hosts.origin);
}

void LocalDaemon::wake() const {
    if (!exited_) kill(pid_, SIGCONT);
}

void LocalDaemon::dismiss() {
    link_->lost("it did not answer");
    connection_.reset();
}

} // namespace pleat
