#pragma once

#include "common/wire/acceptor.hpp"
#include "common/wire/connection.hpp"

#include <list>
#include <optional>

namespace pleat::link {

/// Where the processes started by `pleat exec` on one host wait until its daemon has adopted them: has attached to
/// them before they call exec.
class AdoptionServer {
public:
    /// `tracer` is the daemon's process id. Each process that is `waiting` must be released.
    AdoptionServer(EventLoop& loop, Descriptor listener, int tracer, std::function<void(int pid)> waiting);

    /// `problem` is empty, or says why the process goes on unmeasured.
    void release(int pid, const std::string& problem);
    /// Releases every process that has come so far.
    void release_all(const std::string& problem);

private:
    struct Client {
        int pid = 0;
        std::optional<wire::Connection> connection;
    };

    void admit(Descriptor socket);

    EventLoop& loop_;
    int tracer_;
    std::function<void(int pid)> waiting_;
    std::list<Client> clients_;
    wire::Acceptor acceptor_;
};

/// Whether this process has a tracer already, and so can have no other.
bool is_traced();
/// The other side: lets the daemon behind `adoption_socket` trace this process, and waits until it does. Fails with the
/// cause.
void wait_to_be_adopted(Descriptor adoption_socket);

} // namespace pleat::link
