#include "frontend/prometheus/scrape_server.hpp"

#include "common/wire/connection.hpp"
#include "frontend/prometheus/open_metrics.hpp"

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <fmt/core.h>
#include <optional>

namespace pleat {

namespace {

namespace http = boost::beast::http;

/// Past this many the oldest gives way, so idle connections cannot keep Prometheus out.
constexpr std::size_t most_clients = 32;
constexpr Nanos time_for_scrape = 30 * second;

/// The body ends where the connection does.
std::string header(std::string_view status, std::string_view type = "text/plain") {
    return fmt::format("HTTP/1.1 {}\r\nContent-Type: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n", status,
                       type);
}

} // namespace

struct ScrapeServer::Client {
    explicit Client(EventLoop& loop) : deadline(loop) {}

    Timer deadline;
    std::optional<wire::Connection> connection;
    std::string input;
    http::request_parser<http::empty_body> parser; ///< refuses a header of more than 8 KiB
    std::optional<OpenMetricsPage> page;
};

ScrapeServer::ScrapeServer(EventLoop& loop, Descriptor listener, const Store& store)
    : loop_(loop), store_(store), acceptor_(loop, std::move(listener), std::bind_front(&ScrapeServer::admit, this)) {}

ScrapeServer::~ScrapeServer() = default;

void ScrapeServer::admit(Descriptor socket) {
    if (clients_.size() == most_clients) clients_.pop_front();
    const auto client = clients_.emplace(clients_.end(), loop_);
    const auto drop = [this, client] { clients_.erase(client); };
    client->deadline.at(now() + time_for_scrape, drop);
    client->connection.emplace(
        loop_, std::move(socket),
        wire::Connection::Handlers{.closed = [drop](const std::string&) { drop(); },
                                   .drained = [this, client] { send_more(client); },
                                   .relayed = [this, client](std::string_view bytes) { take(client, bytes); }});
}

void ScrapeServer::take(std::list<Client>::iterator client, std::string_view bytes) {
    client->input += bytes;
    boost::beast::error_code problem;
    client->input.erase(0, client->parser.put(boost::asio::buffer(client->input), problem));
    if (problem == http::error::need_more) return;

    wire::Connection& connection = *client->connection;
    connection.hold(true);
    if (problem) return connection.send(header("400 Bad Request") + problem.message() + "\n");
    const auto& request = client->parser.get();
    const bool wants_body = request.method() == http::verb::get;
    if (!wants_body && request.method() != http::verb::head)
        return connection.send(header("405 Method Not Allowed") + "Nothing can be changed here.\n");
    if (request.target().substr(0, request.target().find('?')) != "/metrics")
        return connection.send(header("404 Not Found") + (wants_body ? "The figures are at /metrics.\n" : ""));
    if (wants_body) client->page.emplace(store_);
    connection.send(header("200 OK", "application/openmetrics-text; version=1.0.0; charset=utf-8"));
}

void ScrapeServer::send_more(std::list<Client>::iterator client) {
    std::string piece = client->page ? client->page->next_piece() : "";
    if (piece.empty())
        clients_.erase(client);
    else
        client->connection->send(std::move(piece));
}

} // namespace pleat
