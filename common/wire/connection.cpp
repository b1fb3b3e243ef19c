#include "common/wire/connection.hpp"

#include "common/error.hpp"
#include "common/wire/framing.hpp"
#include "common/wire/transport.hpp"

#include <array>
#include <deque>

namespace pleat::wire {

namespace {
constexpr std::size_t max_queued = 8 * max_frame_size;
/// Smaller sends are queued together. Larger ones stay apart, since moving megabytes would hold up the loop.
constexpr std::size_t piece_size = 64 << 10;
} // namespace

struct Connection::State : std::enable_shared_from_this<State> {
    State(EventLoop& event_loop, std::unique_ptr<Transport> connected, Handlers callbacks)
        : loop(event_loop), transport(std::move(connected)), watch(std::in_place, loop, transport->socket()),
          handlers(std::move(callbacks)) {}

    void await_input() {
        if (!watch || held || awaiting_input) return;
        awaiting_input = true;
        auto readable = [self = shared_from_this()] {
            self->awaiting_input = false;
            try {
                if (self->watch) self->read();
            } catch (const Error& error) {
                self->close(error.what());
            }
        };
        if (transport->has_buffered_input())
            loop.post(std::move(readable));
        else
            watch->when_readable(std::move(readable));
    }

    /// One chunk a turn, so that a flood on one connection cannot starve the others.
    void read() {
        std::array<char, 65536> chunk;
        const ssize_t size = transport->read(chunk);
        if (size == 0 || (size < 0 && errno == ECONNRESET))
            return close(reader.within_record() ? "it stopped in the middle of a message" : "");
        if (size < 0 && errno != EAGAIN) fail_errno("the connection failed");
        const std::string_view bytes(chunk.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
        if (handlers.relayed)
            handlers.relayed(bytes);
        else
            reader.feed(bytes);
        while (const auto frame = reader.next()) {
            handlers.received(*frame);
            if (!watch) return;
        }
        await_input();
    }

    void write() {
        const ssize_t size = transport->write(std::string_view(output.front()).substr(written));
        if (size >= 0) {
            written += static_cast<std::size_t>(size);
            unwritten -= static_cast<std::size_t>(size);
        } else if (errno != EAGAIN) {
            // Nothing may follow the lost bytes. The reader reports the end, after the peer's last records.
            shutdown(transport->socket(), SHUT_WR);
            unwritten = 0;
        }
        if (written == output.front().size()) {
            output.pop_front();
            written = 0;
        }
        if (queued() > 0) return watch->when_writable([self = shared_from_this()] { self->write(); });
        output.clear();
        written = 0;
        if (!handlers.drained || drain_posted) return;
        drain_posted = true;
        loop.post([self = shared_from_this()] {
            self->drain_posted = false;
            if (self->watch && self->queued() == 0) self->handlers.drained();
        });
    }

    void shut() {
        watch.reset();
        transport.reset();
    }

    void close(const std::string& reason) {
        if (!watch) return;
        shut();
        handlers.closed(reason);
    }

    std::size_t queued() const { return unwritten; }

    EventLoop& loop;
    std::unique_ptr<Transport> transport;
    std::optional<DescriptorWatch> watch; ///< none once closed
    Handlers handlers;
    FrameReader reader;
    std::deque<std::string> output;
    std::size_t written = 0; ///< of the first piece
    std::size_t unwritten = 0;
    bool held = false;
    bool awaiting_input = false;
    bool drain_posted = false;
    bool overflowed = false;
};

Connection::Connection(EventLoop& loop, Descriptor socket, Handlers handlers)
    : Connection(loop, std::make_unique<Transport>(std::move(socket)), std::move(handlers)) {}

Connection::Connection(EventLoop& loop, std::unique_ptr<Transport> transport, Handlers handlers)
    : state_(std::make_shared<State>(loop, std::move(transport), std::move(handlers))) {
    state_->await_input();
}

Connection::~Connection() { state_->shut(); }

void Connection::send(std::string records) {
    if (!state_->watch || state_->overflowed) return;
    if (queued() > 0 && queued() + records.size() > max_queued) {
        state_->overflowed = true;
        state_->loop.post([state = state_] { state->close("it has stopped reading"); });
        return;
    }
    const bool was_idle = queued() == 0;
    state_->unwritten += records.size();
    if (!was_idle && state_->output.back().size() + records.size() <= piece_size)
        state_->output.back() += records;
    else
        state_->output.push_back(std::move(records));
    if (was_idle) state_->write();
}

std::size_t Connection::queued() const { return state_->queued(); }

void Connection::hold(bool held) {
    state_->held = held;
    state_->await_input();
}

} // namespace pleat::wire
