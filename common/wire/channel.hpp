#pragma once

#include <string>

namespace pleat::wire {

/// Where records go. Sending never blocks.
class Channel {
public:
    virtual ~Channel() = default;

    /// Queues one or more records from encode(). Senders of data hold back while queued() is large; past a limit
    /// the channel closes.
    virtual void send(std::string records) = 0;
    virtual std::size_t queued() const = 0;
};

} // namespace pleat::wire
