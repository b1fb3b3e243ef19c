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
    Nanos round_trip; ///< less the time for which the other side held the beat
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
    /// Answers a connection that no session wants.
    static void release_all(wire::Transport& transport);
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
    void greet(const link_hello& hello);
    void hear(const link_beat& beat);
    void acknowledge(std::uint64_t received);
    void beat(unsigned rally);
    void pulse();
    void disconnect(const std::string& reason);

    EventLoop& loop_;
    std::string peer_;
    Nanos patience_;
    Handlers handlers_;
    Timer pulse_timer_;
    std::optional<wire::Connection> connection_;
    wire::FrameReader reader_;
    int fruitless_connections_ = 0; ///< in a row, closed before a counted message got through
    bool greeted_ = false;
    bool leaving_ = false;
    bool ended_ = false;

    std::deque<std::string> unacknowledged_;
    std::size_t backlog_ = 0;
    std::uint64_t acknowledged_ = 0;
    std::uint64_t received_ = 0;
    std::size_t bytes_since_beat_ = 0;

    Nanos echo_sent_at_ = 0;
    Nanos echo_received_at_ = 0;
    // Pulses are counted rather than time, so that a process that was stopped does not blame the other side.
    int pulses_in_silence_ = 0;
    int pulses_unheard_ = 0; ///< the same, but on the present connection only
};

} // namespace pleat::link
