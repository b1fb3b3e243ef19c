#include "frontend/hosts/local_daemon.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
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
    pid_ = children.start_helper(command, take_socket, [this, &hosts, exited = std::move(exited)](int) {
        exited_ = true;
        exited();
        hosts.events.changed();
    });
    connection_.emplace(
        loop, std::move(ends.first),
        wire::Connection::Handlers{.received = [this](std::string_view frame) { link_->receive(frame); },
                                   .closed = [this](const std::string& why) { link_->lost(why); }});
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
