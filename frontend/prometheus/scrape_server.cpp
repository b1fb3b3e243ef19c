#include "frontend/prometheus/scrape_server.hpp"

#include "common/wire/connection.hpp"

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

std::string response(std::string_view status, std::string_view body, bool head_only = false,
                     std::string_view type = "text/plain") {
    return fmt::format("HTTP/1.1 {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n"
                       "Connection: close\r\n\r\n{}",
                       status, type, body.size(), head_only ? "" : body);
}

} // namespace

struct ScrapeServer::Client {
    explicit Client(EventLoop& loop) : deadline(loop) {}

    Timer deadline;
    std::optional<wire::Connection> connection;
    std::string input;
    http::request_parser<http::empty_body> parser; ///< refuses a header of more than 8 KiB
};

ScrapeServer::ScrapeServer(EventLoop& loop, Descriptor listener, std::function<std::string()> metrics)
    : loop_(loop), metrics_(std::move(metrics)),
      acceptor_(loop, std::move(listener), std::bind_front(&ScrapeServer::admit, this)) {}

ScrapeServer::~ScrapeServer() = default;

void ScrapeServer::admit(Descriptor socket) {
    if (clients_.size() == most_clients) clients_.pop_front();
    const auto client = clients_.emplace(clients_.end(), loop_);
    const auto drop = [this, client] { clients_.erase(client); };
    client->deadline.at(now() + time_for_scrape, drop);
    client->connection.emplace(
        loop_, std::move(socket),
        wire::Connection::Handlers{.closed = [drop](const std::string&) { drop(); },
                                   .drained = drop,
                                   .relayed = [this, client](std::string_view bytes) { take(client, bytes); }});
}

void ScrapeServer::take(std::list<Client>::iterator client, std::string_view bytes) {
    client->input += bytes;
    boost::beast::error_code problem;
    client->input.erase(0, client->parser.put(boost::asio::buffer(client->input), problem));
    if (problem == http::error::need_more) return;

    wire::Connection& connection = *client->connection;
    connection.hold(true);
    if (problem) return connection.send(response("400 Bad Request", problem.message() + "\n"));
    const auto& request = client->parser.get();
    const bool head_only = request.method() == http::verb::head;
    if (request.method() != http::verb::get && !head_only)
        return connection.send(response("405 Method Not Allowed", "Nothing can be changed here.\n"));
    if (request.target().substr(0, request.target().find('?')) != "/metrics")
        return connection.send(response("404 Not Found", "The figures are at /metrics.\n", head_only));
    connection.send(
        response("200 OK", metrics_(), head_only, "application/openmetrics-text; version=1.0.0; charset=utf-8"));
}

} // namespace pleat
