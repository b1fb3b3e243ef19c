#pragma once

#include "common/wire/acceptor.hpp"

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

    void admit(Descriptor socket);
    void take(std::list<Client>::iterator client, std::string_view bytes);

    EventLoop& loop_;
    std::function<std::string()> metrics_;
    std::list<Client> clients_;
    wire::Acceptor acceptor_;
};

} // namespace pleat
