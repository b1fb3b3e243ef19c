#include "common/error.hpp"
#include "common/wire/acceptor.hpp"
#include "common/wire/connection.hpp"
#include "common/wire/daemon_protocol.hpp"
#include "common/wire/framing.hpp"
#include "common/wire/local_socket.hpp"
#include "common/wire/transport.hpp"

#include <catch2/catch.hpp>
#include <csignal>
#include <fcntl.h>
#include <optional>
#include <random>

using namespace pleat;
using namespace pleat::wire;
using namespace std::string_literals;
using Catch::Matchers::Contains;

namespace {

std::string notice(const std::string& words) { return encode<from_daemon>({DAEMON_NOTICE, {.notice = text(words)}}); }
std::string words_of(std::string_view frame) { return Received<from_daemon>(frame)->from_daemon_u.notice; }

/// What a connection makes of these bytes followed by the end of the stream.
std::pair<std::vector<std::string>, std::string> hear(const std::string& bytes) {
    EventLoop loop;
    auto [ours, theirs] = socket_pair();
    REQUIRE(write(theirs.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
    theirs = Descriptor();
    std::pair<std::vector<std::string>, std::string> heard;
    const Connection connection(loop, std::move(ours),
                                {[&](std::string_view frame) { heard.first.push_back(words_of(frame)); },
                                 [&](const std::string& reason) {
                                     heard.second = reason;
                                     loop.stop();
                                 }});
    loop.run();
    return heard;
}

} // namespace

TEST_CASE("records come out whole however the stream is cut") {
    std::mt19937 random(1);
    std::vector<std::string> sent;
    std::string stream;
    for (int i = 0; i < 200; ++i) stream += notice(sent.emplace_back(random() % 300, 'a' + i % 26));

    for (const std::size_t longest_cut : {1, 7, 5000}) {
        FrameReader reader;
        std::vector<std::string> received;
        for (std::size_t at = 0, cut = 0; at < stream.size(); at += cut) {
            cut = 1 + random() % longest_cut;
            reader.feed(std::string_view(stream).substr(at, cut));
            while (const auto frame = reader.next()) received.push_back(words_of(*frame));
        }
        CHECK(received == sent);
        CHECK_FALSE(reader.within_record());
    }
}

TEST_CASE("a record is an ONC RPC record of XDR") { CHECK(notice("hi") == "\x80\0\0\x0c\0\0\0\5\0\0\0\2hi\0\0"s); }

TEST_CASE("a connection says how its peer went wrong, after the good records") {
    const auto [bytes, reason] = GENERATE(table<std::string, std::string>({
        {"\x80\0\0\x10\0\0"s, "middle of a message"},
        {"\xff\xff\xff\xff"s, "the limit is"},
        {"Welcome to the cluster\n", "not a pleat message"},
        {"\x80\0\0\4\0\0\1\0"s, "malformed"},                  // an unknown kind
        {"\x80\0\0\x08\0\0\0\5\x7f\0\0\0"s, "malformed"},      // a text past its bound
        {"\x80\0\0\x0c\0\0\0\5\0\0\0\0\0\0\0\0"s, "malformed"} // something left over
    }));
    const auto heard = hear(notice("good") + bytes);
    CHECK(heard.first == std::vector{"good"s});
    CHECK_THAT(heard.second, Contains(reason));
}

TEST_CASE("a peer that closes between records gives no reason") { CHECK(hear(notice("all")).second.empty()); }

TEST_CASE("a field past its bound is not sent") { CHECK_THROWS_AS(notice(std::string(WIRE_MAX_TEXT + 1, 'x')), Error); }

TEST_CASE("an enum takes only its declared values") {
    const auto action = [](char last_byte) {
        return Received<to_daemon>("\0\0\0\7\0\0\0\1\0\0\0"s + last_byte + "\0\0\0\0"s)->to_daemon_u.control.action;
    };
    CHECK(action(2) == WIRE_DETACH);
    CHECK_THROWS_WITH(action(3), Contains("malformed"));
}

TEST_CASE("nothing is sent after bytes that could not be") {
    struct FailsOnce final : Transport {
        using Transport::Transport;
        ssize_t write(std::string_view bytes) override {
            if (std::exchange(failed, true)) return Transport::write(bytes);
            errno = ENOBUFS;
            return -1;
        }
        bool failed = false;
    };
    EventLoop loop;
    auto [ours, theirs] = socket_pair();
    Connection sender(loop, std::make_unique<FailsOnce>(std::move(ours)), {});
    sender.send(notice("lost"));
    sender.send(notice("next"));
    char byte = 0;
    CHECK(read(theirs.get(), &byte, 1) == 0);
}

TEST_CASE("a focus crosses the wire") {
    Focus focus{{"a"}, {"p:1@a", "t:2"}, {"libc.so.6", "malloc"}, {{"Key", {"7"}}, {"Loop", {"f", "a.c:1", "a.c:2"}}}};
    const auto record = [&] { return encode(from_daemon{DAEMON_SERIES, {.series = {0, 0, to_wire(focus)}}}); };
    const std::string frame = record().substr(record_mark_size);
    CHECK(from_wire(Received<from_daemon>(frame)->from_daemon_u.series.focus) == focus);
    for (std::size_t length = 0; length < frame.size(); ++length)
        REQUIRE_THROWS_AS(Received<from_daemon>(frame.substr(0, length)), Error);
    focus.further["Loop"].resize(WIRE_MAX_DEPTH + 1, "x");
    CHECK_THROWS_AS(record(), Error);
}

TEST_CASE("a hello of another protocol names both releases") {
    const std::string release = "9.9";
    CHECK_NOTHROW(check_hello(hello(), "b"));
    CHECK_THROWS_WITH(check_hello({WIRE_MAGIC, WIRE_VERSION + 1, text(release)}, "b"),
                      Contains("b is release 9.9") && Contains(PLEAT_VERSION));
}

TEST_CASE("more than a socket holds is queued, and a connection may destroy itself") {
    EventLoop loop;
    auto [one, other] = socket_pair();
    int received = 0;
    bool drained = false;
    std::optional<Connection> receiver;
    receiver.emplace(loop, std::move(one),
                     Connection::Handlers{[&](std::string_view) {
                                              if (++received == 100) receiver.reset();
                                          },
                                          [](const std::string&) { FAIL("it was destroyed"); }});
    Connection sender(loop, std::move(other),
                      {.closed = [&](const std::string&) { loop.stop(); }, .drained = [&] { drained = true; }});
    for (int i = 0; i < 100; ++i) sender.send(notice(std::string(60000, 'x')));
    sender.send(notice("never read"));
    CHECK(sender.queued() > 0);
    loop.run();
    CHECK(received == 100);
    CHECK(drained);
}

TEST_CASE("a peer that never reads is dropped") {
    EventLoop loop;
    auto [ours, theirs] = socket_pair();
    std::string outcome;
    Connection sender(loop, std::move(ours), {.closed = [&](const std::string& reason) {
                          outcome = reason;
                          loop.stop();
                      }});
    for (int i = 0; i < 10; ++i) sender.send(std::string(max_frame_size, 'x'));
    loop.run();
    CHECK(outcome == "it has stopped reading");
}

TEST_CASE("a timer that is due can still be set anew or destroyed") {
    EventLoop loop;
    std::string calls;
    Timer first(loop), moved(loop);
    std::optional<Timer> destroyed(loop);
    first.at(1, [&] {
        destroyed.reset();
        moved.at(now() + millisecond, [&] {
            calls += "new";
            loop.stop();
        });
    });
    moved.at(2, [&] { calls += "old"; });
    destroyed->at(3, [&] { calls += "destroyed"; });
    loop.run();
    CHECK(calls == "new");
}

TEST_CASE("watches call back again and again, and leave the descriptor as it was") {
    EventLoop loop;
    const auto ends = socket_pair();
    int rounds = 0;
    const SignalWatch signals(loop, {SIGUSR1}, [&](int) { REQUIRE(write(ends.second.get(), "x", 1) == 1); });
    const ReadWatch input(loop, ends.first.get(), [&] {
        char byte = 0;
        REQUIRE(read(ends.first.get(), &byte, 1) == 1);
        if (++rounds == 3) return loop.stop();
        raise(SIGUSR1);
    });
    raise(SIGUSR1);
    loop.run();
    CHECK(rounds == 3);
    CHECK((fcntl(ends.first.get(), F_GETFL) & O_NONBLOCK) == 0);
}

TEST_CASE("a run is found by its local socket, which goes with it") {
    const auto is_listed = [] { return std::ranges::count(runs_in_progress(), getpid()) == 1; };
    const std::string name = visi_socket_name(getpid());
    {
        EventLoop loop;
        int accepted = 0;
        Acceptor acceptor(loop, listen_locally(name), [&](Descriptor) { ++accepted; });
        const Descriptor caller = connect_locally(name);
        CHECK(acceptor.take_waiting());
        CHECK(accepted == 1);
        CHECK(is_listed());
    }
    CHECK_FALSE(is_listed());
    CHECK_THROWS_AS(connect_locally(name), Error);
}
