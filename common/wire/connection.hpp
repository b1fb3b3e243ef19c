#pragma once

#include "common/descriptor.hpp"
#include "common/event_loop.hpp"
#include "common/wire/channel.hpp"

#include <string>
#include <string_view>

namespace pleat::wire {

class Transport;

/// Records over a stream socket. Nothing here blocks. It may be destroyed by its own callbacks.
class Connection final : public Channel {
public:
    struct Handlers {
        /// If this throws Error, the connection closes with that reason.
        std::function<void(std::string_view frame)> received;
        /// Called once. The reason is empty if the peer closed between two records.
        std::function<void(const std::string& reason)> closed;
        /// Optional: everything queued has been written.
        std::function<void()> drained;
        /// Optional, in place of `received`: takes the bytes as they come, for passing them on.
        std::function<void(std::string_view bytes)> relayed;
    };

    Connection(EventLoop& loop, Descriptor socket, Handlers handlers);
    Connection(EventLoop& loop, std::unique_ptr<Transport> transport, Handlers handlers);
    ~Connection() override;

    void send(std::string records) override;
    std::size_t queued() const override;
    /// While held, no more is read from the peer.
    void hold(bool held);

private:
    struct State;
    std::shared_ptr<State> state_;
};

} // namespace pleat::wire
