#pragma once

#include "common/wire/acceptor.hpp"

#include <list>
#include <string>

namespace pleat {

class Store;

/// Answers `GET /metrics` over HTTP, and nothing else.
class ScrapeServer {
public:
    ScrapeServer(EventLoop& loop, Descriptor listener, const Store& store);
    ~ScrapeServer();

private:
    struct Client;

    void admit(Descriptor socket);
    void take(std::list<Client>::iterator client, std::string_view bytes);
    void send_more(std::list<Client>::iterator client);

    EventLoop& loop_;
    const Store& store_;
    std::list<Client> clients_;
    wire::Acceptor acceptor_;
};

} // namespace pleat
