#pragma once

#include "common/event_loop.hpp"
#include "common/wire/channel.hpp"

#include <string>

namespace pleat {

/// While it exists, the daemon's log goes to the frontend. Each line leaves at once, so a crash takes none with it.
class LogForwarder {
public:
    /// Made and destroyed on the loop's thread.
    LogForwarder(EventLoop& loop, wire::Channel& frontend);
    ~LogForwarder();

private:
    void send(const std::string& text);

    wire::Channel& frontend_;
    std::size_t skipped_ = 0;
    std::shared_ptr<LogForwarder*> self_ = std::make_shared<LogForwarder*>(this); ///< for lines still to be posted
};

} // namespace pleat
