#include "frontend/prometheus/scrape_server.hpp"

#include "common/wire/connection.hpp"
#include "frontend/prometheus/open_metrics.hpp"

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <optional>
#include <sstream>

namespace pleat {

namespace {

namespace http = boost::beast::http;
using Reply = http::response<http::string_body>;

/// Past this many the oldest gives way, so idle connections cannot keep Prometheus out.
constexpr std::size_t most_clients = 32;
constexpr Nanos time_for_scrape = 30 * second;

/// Without a length, the body ends where the connection does.
Reply reply_with(http::status status, std::string_view type) {
    constexpr unsigned http_1_1 = 11;
    Reply reply(status, http_1_1);
    reply.set(http::field::content_type, type);
    reply.set(http::field::allow, "GET, HEAD");
    reply.keep_alive(false);
    return reply;
}

std::string serialized(const Reply& reply) {
    std::ostringstream text;
    text << reply;
    return std::move(text).str();
}

std::string refusal(http::status status, std::string explanation) {
    Reply reply = reply_with(status, "text/plain");
    reply.body() = std::move(explanation);
    return serialized(reply);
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
    if (problem) return connection.send(refusal(http::status::bad_request, problem.message() + "\n"));
    const auto& request = client->parser.get();
    const bool wants_body = request.method() == http::verb::get;
    if (!wants_body && request.method() != http::verb::head)
        return connection.send(refusal(http::status::method_not_allowed, "Nothing can be changed here.\n"));
    if (request.target().substr(0, request.target().find('?')) != "/metrics")
        return connection.send(refusal(http::status::not_found, wants_body ? "The figures are at /metrics.\n" : ""));
    // The page follows in pieces, as the client reads.
    if (wants_body) client->page.emplace(store_);
    connection.send(
        serialized(reply_with(http::status::ok, "application/openmetrics-text; version=1.0.0; charset=utf-8")));
}

void ScrapeServer::send_more(std::list<Client>::iterator client) {
    std::string piece = client->page ? client->page->next_piece() : "";
    if (piece.empty())
        clients_.erase(client);
    else
        client->connection->send(std::move(piece));
}

} // namespace pleat
