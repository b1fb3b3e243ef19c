#include "common/link/session.hpp"

#include "common/error.hpp"

namespace pleat::link {

namespace {

constexpr int connection_timeout_seconds = 5;
constexpr int max_failed_connections = 5;
/// Enough heartbeats to find a quiet moment for reading the clock.
constexpr unsigned opening_heartbeats = 8;
/// Heavy traffic is acknowledged sooner than the next heartbeat, since senders hold back while their backlog is large.
constexpr std::size_t bytes_per_acknowledgement = std::size_t{256} << 10;
constexpr std::size_t max_backlog = std::size_t{64} << 20;
/// A century of uptime; it keeps the sums of readings from overflowing.
constexpr Nanos latest_reading = Nanos{100} * 365 * 86400 * second;

std::string hello_record(std::uint64_t received) {
    return wire::encode<link_message>({LINK_HELLO, {.hello = {wire::hello(), received}}});
}

std::string goodbye_record() { return wire::encode<link_message>({LINK_GOODBYE, {}}); }

} // namespace

Session::Session(EventLoop& loop, std::string peer, Nanos patience, Handlers handlers)
    : loop_(loop), peer_(std::move(peer)), patience_(patience), handlers_(std::move(handlers)), timer_(loop) {
    timer_.at(now() + second, [this] { each_second(); });
}

void Session::connect(std::unique_ptr<wire::Transport> transport) {
    if (ended_) return;
    greeted_ = false;
    silent_seconds_on_connection_ = 0;
    reader_ = {};
    const auto closed = [this](std::string reason) {
        if (reason.empty()) reason = reader_.within_record() ? "it stopped in the middle of a message" : "it hung up";
        ++failed_connections_;
        if (failed_connections_ > max_failed_connections && !leaving_) return end(reason + ", time after time");
        disconnect(reason);
    };
    connection_.emplace(loop_, std::move(transport),
                        wire::Connection::Handlers{.closed = closed, .relayed = std::bind_front(&Session::take, this)});
    connection_->send(hello_record(received_));
}

void Session::turn_away(wire::Transport& transport) { transport.write(goodbye_record()); }

// A peer that sends nonsense would send it again, so that ends the session and not just the connection.
void Session::take(std::string_view bytes) {
    try {
        reader_.feed(bytes);
        while (const auto frame = ended_ ? std::nullopt : reader_.next()) receive(*frame);
    } catch (const Error& error) {
        end(error.what());
    }
}

void Session::disconnect(const std::string& reason) {
    if (leaving_) return end("");
    connection_.reset();
    greeted_ = false;
    handlers_.broken(reason);
}

void Session::end(const std::string& reason) {
    if (ended_) return;
    ended_ = true;
    if (connection_) connection_->send(goodbye_record());
    connection_.reset();
    greeted_ = false;
    timer_.cancel();
    unacknowledged_.clear();
    backlog_ = 0;
    handlers_.ended(reason);
}

void Session::say_goodbye() {
    if (leaving_) return;
    leaving_ = true;
    if (!greeted_) return end("");
    connection_->send(goodbye_record());
}

void Session::send(const link_message& message) {
    if (ended_) return;
    const std::string& record = unacknowledged_.emplace_back(wire::encode(message));
    backlog_ += record.size();
    if (greeted_) connection_->send(record);
}

void Session::send_bytes(link_stream stream, std::string_view bytes) {
    for (std::size_t sent = 0; sent < bytes.size(); sent += LINK_MAX_BYTES) {
        link_bytes chunk{stream, {}};
        wire::lend(chunk.bytes, bytes.substr(sent, LINK_MAX_BYTES));
        send({LINK_BYTES, {.bytes = chunk}});
    }
}

void Session::receive(std::string_view frame) {
    const wire::Received<link_message> message(frame);
    if (message->kind == LINK_GOODBYE) return end("");
    if (greeted_ == (message->kind == LINK_HELLO)) fail("it sent a message out of turn");
    silent_seconds_ = 0;
    silent_seconds_on_connection_ = 0;
    switch (message->kind) {
    case LINK_HELLO: return take_hello(message->link_message_u.hello);
    case LINK_BEAT: return take_heartbeat(message->link_message_u.beat);
    default:
        ++received_;
        failed_connections_ = 0;
        bytes_since_heartbeat_ += frame.size();
        if (bytes_since_heartbeat_ >= bytes_per_acknowledgement) send_heartbeat(0);
        handlers_.received(*message);
    }
}

void Session::take_hello(const link_hello& hello) {
    wire::check_hello(hello.hello, peer_);
    acknowledge(hello.received);
    greeted_ = true;
    // The clock is read before any backlog gets in the way.
    if (handlers_.timed) send_heartbeat(opening_heartbeats);
    std::string records;
    for (const std::string& record : unacknowledged_) records += record;
    connection_->send(std::move(records));
}

void Session::acknowledge(std::uint64_t received) {
    if (received < acknowledged_ || received - acknowledged_ > unacknowledged_.size())
        fail("it has lost count of the messages");
    for (; acknowledged_ < received; ++acknowledged_) {
        backlog_ -= unacknowledged_.front().size();
        unacknowledged_.pop_front();
        failed_connections_ = 0;
    }
}

void Session::take_heartbeat(const link_beat& heartbeat) {
    const Nanos arrival = now();
    for (const Nanos reading : {heartbeat.sent_at, heartbeat.echo_sent_at, heartbeat.echo_received_at})
        if (reading < 0 || reading > latest_reading) fail("its clock reads {} ns", reading);
    acknowledge(heartbeat.received);
    echo_sent_at_ = heartbeat.sent_at;
    echo_received_at_ = arrival;
    if (heartbeat.replies > 0) send_heartbeat(std::min(heartbeat.replies, opening_heartbeats) - 1);
    if (handlers_.timed && heartbeat.echo_sent_at != 0) {
        const Nanos there = heartbeat.echo_received_at - heartbeat.echo_sent_at;
        const Nanos back = arrival - heartbeat.sent_at;
        const Nanos midway = heartbeat.echo_sent_at + (arrival - heartbeat.echo_sent_at) / 2;
        handlers_.timed({midway, (there - back) / 2, std::max<Nanos>(there + back, 0)});
    }
    if (handlers_.acknowledged) handlers_.acknowledged();
}

void Session::send_heartbeat(unsigned replies) {
    bytes_since_heartbeat_ = 0;
    const link_beat beat{received_, now(), echo_sent_at_, echo_received_at_, replies};
    connection_->send(wire::encode<link_message>({LINK_BEAT, {.beat = beat}}));
}

void Session::each_second() {
    if (silent_seconds_ * second >= patience_)
        return end(fmt::format("nothing was heard from it for {:g} s", to_seconds(patience_)));
    ++silent_seconds_;
    if (backlog_ > max_backlog) return end("it has stopped taking messages");
    timer_.at(now() + second, [this] { each_second(); });
    if (!connection_) return;
    ++silent_seconds_on_connection_;
    if (silent_seconds_on_connection_ > connection_timeout_seconds)
        return disconnect(fmt::format("it has not answered for {} s", connection_timeout_seconds));
    if (greeted_) send_heartbeat(0);
}

} // namespace pleat::link
