#pragma once

#include "common/descriptor.hpp"
#include "common/event_loop.hpp"

#include <list>
#include <string>

namespace pleat {

/// Answers `GET /metrics` over HTTP, and nothing else.
class ScrapeServer {
public:
    ScrapeServer(EventLoop& loop, Descriptor listener, std::function<std::string()> metrics);
    ~ScrapeServer();

private:
    struct Client;

    void accept();
    void take(std::list<Client>::iterator client, std::string_view bytes);

    EventLoop& loop_;
    Descriptor listener_;
    std::function<std::string()> metrics_;
    std::list<Client> clients_;
    ReadWatch watch_;
};

} // namespace pleat
