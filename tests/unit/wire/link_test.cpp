#include "common/error.hpp"
#include "common/link/session.hpp"
#include "common/link/tls.hpp"
#include "common/wire/local_socket.hpp"

#include <catch2/catch.hpp>
#include <csignal>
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
    Descriptor socket = listen_at({"127.0.0.1", "0"});
    const Endpoint endpoint = own_end(socket.get());

    std::string listener_saw, caller_saw;
    const auto note = [&](std::string& view, const std::string& what) {
        view = what;
        if (!listener_saw.empty() && !caller_saw.empty()) loop.stop();
    };
    const TlsListener listener(
        loop, std::move(socket), secret,
        {[&](const std::string& identity, auto) { note(listener_saw, identity); },
         [&](const std::string& address, const std::string& reason) { note(listener_saw, address + ": " + reason); }});
    std::unique_ptr<wire::Transport> kept;
    const TlsCall call(loop, {endpoint}, knows ? secret : random_hex(32), "guest",
                       [&](std::unique_ptr<wire::Transport> transport, const std::string& problem) {
                           kept = std::move(transport);
                           note(caller_saw, kept ? "in" : problem);
                       });
    loop.run();
    CHECK_THAT(listener_saw, Contains(knows ? "guest" : "127.0.0.1: the two ends do not share a secret"));
    CHECK_THAT(caller_saw, Contains(knows ? "in" : "do not share a secret"));
    CHECK(static_cast<bool>(kept) == knows);
}

TEST_CASE("an endpoint needs an address and a port") {
    CHECK(Endpoint::parse("[::1]:80").address == "::1");
    CHECK(Endpoint::parse("[::1]:80").text() == "[::1]:80");
    CHECK(Endpoint::parse("localhost:9464").port == "9464");
    CHECK_THROWS_AS(Endpoint::parse(GENERATE("9464", ":9464", "a:", "a:65536", "a:-1", "a:80x")), Error);
}
