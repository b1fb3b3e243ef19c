// A run may last for weeks, and the network between pleat and a remote host may fail at any moment. No count may be
// lost or added twice for that, and a host that has gone must be noticed.
//
// A Session is one side of such a link. It numbers its messages and keeps each until the other side has acknowledged
// it. A new connection opens with each side's count, and goes on from there. A heartbeat each second carries the
// acknowledgements, shows that the peer is alive, and reads its clock. common/wire/link.x defines the messages.
//
// The rest of this folder makes the connections for `pleat exec`: Invitation tells a host where to connect, tcp and
// tls connect it, and AdoptionServer holds its processes until the daemon has attached to them.
//
// Rules:
// - Each message arrives once and in order, or the session ends.
// - A broken connection is replaced. A peer that sends nonsense, or is silent for too long, ends the session.
// - The backlog is bounded. Senders watch it, and hold back.
#pragma once

#include "common/wire/connection.hpp"
#include "common/wire/framing.hpp"
#include "common/wire/link_protocol.hpp"
#include "common/wire/transport.hpp"

#include <deque>
#include <optional>

namespace pleat::link {

/// One reading of the other side's clock.
struct ClockSample {
    Nanos at;         ///< on this side's clock
    Nanos offset;     ///< the other side's less this side's, wrong by at most half the round trip
    Nanos round_trip; ///< less the time for which the other side held the heartbeat
};

/// An exchange of messages that outlives its connections: each arrives once, in order, however often they break.
/// Its handlers may connect, disconnect and send, but not destroy it.
class Session {
public:
    struct Handlers {
        /// A counted message. If this throws Error, the session ends with that reason.
        std::function<void(const link_message&)> received;
        /// The connection has broken or gone silent; another may be given.
        std::function<void(const std::string& reason)> broken;
        /// For good. The reason is empty after a goodbye.
        std::function<void(const std::string& reason)> ended;
        /// Optional: the other side has acknowledged something or told the time.
        std::function<void()> acknowledged;
        std::function<void(const ClockSample&)> timed;
    };

    /// It ends after `patience` without a word from the other side, which is called `peer` in errors.
    Session(EventLoop& loop, std::string peer, Nanos patience, Handlers handlers);

    /// Takes the place of any earlier connection.
    void connect(std::unique_ptr<wire::Transport> transport);
    /// Says goodbye on a connection that no session wants.
    static void turn_away(wire::Transport& transport);
    bool connected() const { return greeted_; }

    void send(const link_message& message);
    void send_bytes(link_stream stream, std::string_view bytes);
    /// The size of the messages that have not been acknowledged.
    std::size_t backlog() const { return backlog_; }
    /// Asks the other side to end the session. It ends here when the connection closes.
    void say_goodbye();
    void end(const std::string& reason);

private:
    void take(std::string_view bytes);
    void receive(std::string_view frame);
    void take_hello(const link_hello& hello);
    void take_heartbeat(const link_beat& beat);
    void acknowledge(std::uint64_t received);
    /// `replies` is how many more are to go back and forth at once.
    void send_heartbeat(unsigned replies);
    void each_second();
    void disconnect(const std::string& reason);

    EventLoop& loop_;
    std::string peer_;
    Nanos patience_;
    Handlers handlers_;
    Timer timer_;
    std::optional<wire::Connection> connection_;
    wire::FrameReader reader_;
    int failed_connections_ = 0; ///< in a row, closed before a counted message got through
    bool greeted_ = false;
    bool leaving_ = false;
    bool ended_ = false;

    std::deque<std::string> unacknowledged_;
    std::size_t backlog_ = 0;
    std::uint64_t acknowledged_ = 0;
    std::uint64_t received_ = 0;
    std::size_t bytes_since_heartbeat_ = 0;

    Nanos echo_sent_at_ = 0;
    Nanos echo_received_at_ = 0;
    // These count the timer's calls and read no clock, so that a process that was stopped does not blame the other
    // side.
    int silent_seconds_ = 0;
    int silent_seconds_on_connection_ = 0;
};

} // namespace pleat::link
