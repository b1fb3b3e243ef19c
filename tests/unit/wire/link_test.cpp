#include "common/error.hpp"
#include "common/link/session.hpp"
#include "common/link/tls.hpp"
#include "common/wire/local_socket.hpp"

#include <catch2/catch.hpp>
#include <csignal>
#include <fcntl.h>
#include <random>

using namespace pleat;
using namespace pleat::link;
using Catch::Matchers::Contains;

namespace {

/// Loses the connection after a given number of bytes, taking some that it claims to have written with it.
class FlakyTransport final : public wire::Transport {
public:
    FlakyTransport(Descriptor socket, std::size_t lifetime) : Transport(std::move(socket)), left_(lifetime) {}

    ssize_t write(std::string_view bytes) override {
        if (bytes.size() <= left_) {
            const ssize_t written = Transport::write(bytes);
            left_ -= static_cast<std::size_t>(std::max<ssize_t>(written, 0));
            return written;
        }
        Transport::write(bytes.substr(0, std::exchange(left_, 0)));
        shutdown(socket(), SHUT_RDWR);
        return std::ssize(bytes);
    }

private:
    std::size_t left_;
};

std::string_view payload(const link_message& message) {
    const auto bytes = wire::items(message.link_message_u.bytes.bytes);
    return {bytes.data(), bytes.size()};
}

} // namespace

TEST_CASE("a session delivers every byte once and in order through any number of cuts") {
    std::mt19937 random(GENERATE(1, 2, 3));
    EventLoop loop;
    std::array<std::optional<Session>, 2> sides;
    std::array<std::string, 2> sent, received;
    int connections = 0;
    Timer repair(loop);
    const auto connect = [&] {
        ++connections;
        auto [one, other] = wire::socket_pair();
        sides[0]->connect(std::make_unique<FlakyTransport>(std::move(one), 700 + random() % 4000));
        sides[1]->connect(std::make_unique<FlakyTransport>(std::move(other), 700 + random() % 4000));
    };
    for (const int side : {0, 1}) {
        sides[side].emplace(loop, "the other", 60 * second,
                            Session::Handlers{[&, side](const link_message& message) {
                                                  received[1 - side] += payload(message);
                                                  if (received == sent) loop.stop();
                                              },
                                              [&](const std::string&) { repair.at(0, connect); },
                                              [](const std::string& reason) { FAIL(reason); }});
        for (int i = 0; i < 300; ++i) {
            const std::string bytes(1 + random() % 500, static_cast<char>(i));
            sides[side]->send_bytes(LINK_DAEMON, bytes);
            sent[side] += bytes;
        }
    }
    connect();
    loop.run();
    CHECK(received == sent);
    CHECK(connections > 10);
}

TEST_CASE("a session left alone ends when its patience does") {
    EventLoop loop;
    std::string outcome;
    const Session session(loop, "the other", second, {.ended = [&](const std::string& reason) {
                              outcome = reason;
                              loop.stop();
                          }});
    loop.run();
    CHECK(outcome == "nothing was heard from it for 1 s");
}

TEST_CASE("TLS lets in those who know the secret, and nobody else") {
    std::signal(SIGPIPE, SIG_IGN);
    const std::string secret = random_hex(32);
    const bool knows = GENERATE(true, false);
    EventLoop loop;
    Listener port = listen_at(loop, {"127.0.0.1", "0"});

    std::string listener_saw, client_saw;
    const auto note = [&](std::string& view, const std::string& what) {
        view = what;
        if (!listener_saw.empty() && !client_saw.empty()) loop.stop();
    };
    const TlsListener listener(
        loop, std::move(port.socket), secret,
        {[&](const TlsListener::Client& client, auto) { note(listener_saw, client.identity + "@" + client.address); },
         [&](const std::string& address, const std::string& reason) { note(listener_saw, address + ": " + reason); }});
    std::unique_ptr<wire::Transport> kept;
    const TlsConnector connector(loop, {port.endpoint}, knows ? secret : random_hex(32), "guest",
                                 [&](std::unique_ptr<wire::Transport> transport, const std::string& problem) {
                                     kept = std::move(transport);
                                     if (kept) kept->write("hello");
                                     note(client_saw, kept ? "in" : problem);
                                 });
    loop.run();
    CHECK_THAT(listener_saw, Contains(knows ? "guest@127.0.0.1" : "127.0.0.1: the two ends do not share a secret"));
    CHECK_THAT(client_saw, Contains(knows ? "in" : "do not share a secret"));
    CHECK(static_cast<bool>(kept) == knows);
}

TEST_CASE("a TLS client that tries several addresses is accepted once, and none of its first bytes is lost") {
    std::signal(SIGPIPE, SIG_IGN);
    // Within one record, and beyond what is read together with the handshake.
    std::string sent(GENERATE(1, 100, 200'000), '\0');
    std::generate(sent.begin(), sent.end(), std::minstd_rand());
    const std::string secret = random_hex(32);
    EventLoop loop;
    Listener port = listen_at(loop, {"127.0.0.1", "0"});
    const std::vector<Endpoint> addresses{{"not numeric", "1"}, port.endpoint, port.endpoint, port.endpoint};

    std::optional<wire::Connection> server, client;
    std::string received;
    int accepted = 0, refused = 0;
    const auto stop_if_done = [&] {
        if (accepted + refused == 3 && received.size() >= sent.size()) loop.stop();
    };
    const auto closed = [](const std::string& reason) { FAIL("closed: " << reason); };
    const auto relayed = [&](std::string_view bytes) {
        received += bytes;
        stop_if_done();
    };
    const auto accept = [&](const TlsListener::Client&, std::unique_ptr<wire::Transport> transport) {
        ++accepted;
        server.emplace(loop, std::move(transport), wire::Connection::Handlers{.closed = closed, .relayed = relayed});
    };
    const auto refuse = [&](const std::string&, const std::string&) {
        ++refused;
        stop_if_done();
    };
    const TlsListener listener(loop, std::move(port.socket), secret, {accept, refuse});
    const TlsConnector connector(loop, addresses, secret, "guest",
                                 [&](std::unique_ptr<wire::Transport> transport, const std::string&) {
                                     REQUIRE(transport);
                                     client.emplace(loop, std::move(transport), wire::Connection::Handlers{{}, closed});
                                     client->send(sent);
                                 });
    loop.run();
    CHECK(accepted == 1);
    CHECK(received == sent);
}

TEST_CASE("sockets are closed on exec, and a port that nobody listens on says so") {
    EventLoop loop;
    Listener port = listen_at(loop, {"127.0.0.1", "0"});
    const Descriptor client = connect_within(port.endpoint, 10 * second);
    for (const int socket : {port.socket.get(), client.get()}) {
        CHECK(fcntl(socket, F_GETFD) == FD_CLOEXEC);
        CHECK((fcntl(socket, F_GETFL) & O_NONBLOCK) != 0);
    }
    CHECK_THROWS_WITH(listen_at(loop, port.endpoint), Contains("already in use"));
    port.socket = Descriptor();
    CHECK_THROWS_WITH(connect_within(port.endpoint, 10 * second), "Connection refused");
}

TEST_CASE("an endpoint needs an address and a port") {
    CHECK(Endpoint::parse("[::1]:80").address == "::1");
    CHECK(Endpoint::parse("[::1]:80").text() == "[::1]:80");
    CHECK(Endpoint::parse("localhost:9464").port == "9464");
    CHECK_THROWS_AS(Endpoint::parse(GENERATE("9464", ":9464", "a:", "a:65536", "a:-1", "a:80x")), Error);
}
