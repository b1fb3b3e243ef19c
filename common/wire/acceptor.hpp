#pragma once

#include "common/descriptor.hpp"
#include "common/event_loop.hpp"

#include <string>

namespace pleat::wire {

/// Takes the connections that come to a listening socket. On a local socket it refuses other users.
///
/// It hangs up on one that would leave this process short of descriptors, which the recording needs more.
class Acceptor {
public:
    using Accepted = std::function<void(Descriptor socket)>;
    using Complain = std::function<void(const std::string& problem)>;

    /// `complain` is optional, and is called for the first connection that there is no room for.
    Acceptor(EventLoop& loop, Descriptor listener, Accepted accepted, Complain complain = {});

    /// Takes those that are waiting now. Returns false if the system could not give them all.
    bool take_waiting();

private:
    void await();

    Descriptor listener_;
    Accepted accepted_;
    Complain complain_;
    DescriptorWatch watch_;
    Timer retry_;
};

} // namespace pleat::wire
