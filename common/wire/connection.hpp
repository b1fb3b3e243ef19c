#pragma once

#include "common/descriptor.hpp"
#include "common/event_loop.hpp"

#include <string>
#include <string_view>

namespace pleat::wire {

/// Records over a stream socket. Nothing here blocks. It may be destroyed by its own callbacks.
class Connection {
public:
    struct Handlers {
        /// If this throws Error, the connection closes with that reason.
        std::function<void(std::string_view frame)> received;
        /// Called once. The reason is empty if the peer closed between two records.
        std::function<void(const std::string& reason)> closed;
        /// Optional: everything queued has been written.
        std::function<void()> drained;
    };

    Connection(EventLoop& loop, Descriptor socket, Handlers handlers);
    ~Connection();

    /// Queues one or more records from encode(). Senders of data hold back while queued() is large; past a limit the
    /// connection closes.
    void send(std::string record);
    std::size_t queued() const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

} // namespace pleat::wire
