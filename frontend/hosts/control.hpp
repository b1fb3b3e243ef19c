#pragma once

#include "common/wire/acceptor.hpp"
#include "common/wire/connection.hpp"
#include "wire/control.h"

#include <list>
#include <optional>

namespace pleat {

/// Takes requests about a run's hosts from this user's other pleat commands.
class ControlServer {
public:
    using Reply = std::function<void(const std::string& error, const std::string& output)>;
    using Serve = std::function<void(control_kind kind, const std::string& target, Reply reply)>;

    ControlServer(EventLoop& loop, Serve serve);

private:
    void admit(Descriptor socket);

    EventLoop& loop_;
    Serve serve_;
    std::list<std::shared_ptr<std::optional<wire::Connection>>> clients_;
    wire::Acceptor acceptor_;
};

/// Returns the output of the run whose pleat has this process id. Fails with its error.
std::string ask_run(int run, control_kind kind, const std::string& target = "");

} // namespace pleat
