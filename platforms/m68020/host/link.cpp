#include "platforms/m68020/host/link.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"

#include <poll.h>
#include <sys/eventfd.h>

namespace pleat::m68020 {
namespace {

/// An answer that pauses for this long has lost its end.
constexpr Nanos longest_pause = 250 * millisecond;
constexpr Nanos worrying_silence = 3 * second;
constexpr int bits_in_byte = 10;
constexpr std::size_t longest_text = 200;

} // namespace

// The sequence numbers start anywhere, so that an answer to an earlier host is not taken for ours.
Link::Link(std::unique_ptr<Line> line, unsigned baud, Nanos patience)
    : line_(std::move(line)), byte_time_(bits_in_byte * second / baud), patience_(patience),
      alarm_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), sequence_(static_cast<u32>(now() / microsecond % sequences)) {
    if (line_->input() < 0) breakage_ = line_->reopen();
}

PacketReader Link::ask(Message message, const Packet& fields) {
    sequence_ = sequence_ % sequences + 1;
    Packet request;
    request.put(sequence_);
    request.put(static_cast<u32>(message));
    request.put_raw(fields.bytes, fields.size);
    u8 frame[max_frame];
    const u32 size = frame::encode(request, frame);

    Nanos waited = 0;
    bool worried = false;
    for (answer_.reset(); !answer_;) {
        if (waited > patience_) give_up(waited);
        if (waited > worrying_silence && ever_answered_ && !worried) {
            worried = true;
            notice(fmt::format("the agent on {} does not answer; its counts wait for the line to come back", name()));
        }
        send({frame, size});
        const Nanos asked = now();
        const Nanos sent = asked + size * byte_time_;
        // Endless noise must not put off asking again.
        const Nanos latest = sent + longest_pause + max_frame * byte_time_;
        for (Nanos deadline = sent + longest_pause; !answer_ && now() < deadline;)
            if (receive(deadline)) deadline = std::min(std::max(sent, now()) + longest_pause, latest);
        // The time for which this process was suspended is not the agent's silence.
        waited += std::min(now() - asked, worrying_silence);
    }
    if (worried) notice(fmt::format("the agent on {} answers again", name()));

    PacketReader reader(*answer_);
    reader.get();
    if (static_cast<Message>(reader.get()) == Message::refusal) {
        const PacketReader::Block reason = reader.get_block();
        throw Error(std::string(reason.bytes, reason.bytes + reason.size));
    }
    return reader;
}

void Link::wait_until(Nanos deadline) {
    while (!attention_ && now() < deadline) receive(deadline);
    attention_ = false;
}

void Link::wake() { eventfd_write(alarm_.get(), 1); }

/// What does not fit or fails is as good as lost on the line.
void Link::send(std::span<const u8> frame) {
    if (line_->output() >= 0) std::ignore = write(line_->output(), frame.data(), frame.size());
}

bool Link::receive(Nanos deadline) {
    if (line_->input() < 0 && now() >= next_reopening_) {
        next_reopening_ = now() + longest_pause;
        breakage_ = line_->reopen();
    }
    pollfd watched[] = {{line_->input(), POLLIN, 0}, {alarm_.get(), POLLIN, 0}};
    const auto milliseconds = std::clamp<Nanos>(deadline - now(), 0, longest_pause) / millisecond + 1;
    poll(watched, std::size(watched), static_cast<int>(milliseconds));
    if (eventfd_t count = 0; watched[1].revents != 0 && eventfd_read(alarm_.get(), &count) == 0) attention_ = true;
    if (watched[0].revents == 0) return false;

    u8 bytes[4096];
    const ssize_t size = read(line_->input(), bytes, sizeof bytes);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
        // A tunnel whose far end is down accepts every connection and closes it at once.
        poll(nullptr, 0, static_cast<int>(std::max<Nanos>(next_reopening_ - now(), 0) / millisecond));
        next_reopening_ = now() + longest_pause;
        breakage_ = line_->reopen();
    }
    for (ssize_t i = 0; i < size; ++i) {
        if (!ever_answered_) take_as_text(bytes[i]);
        if (const Packet* const packet = decoder_.feed(bytes[i])) take(*packet);
    }
    return size > 0;
}

void Link::take(const Packet& packet) {
    PacketReader reader(packet);
    const u32 sequence = reader.get();
    const auto message = static_cast<Message>(reader.get());
    if (message == Message::attention) attention_ = true;
    if ((message == Message::answer || message == Message::refusal) && sequence == sequence_ && !answer_) {
        answer_ = packet;
        ever_answered_ = true;
    }
}

void Link::take_as_text(u8 byte) {
    if (byte != '\n') {
        if (text_.size() < longest_text) text_ += static_cast<char>(byte);
        return;
    }
    const std::string line(trimmed(text_));
    text_.clear();
    if (line.starts_with(plain_refusal)) fail("{}: {}", name(), line.substr(std::size(plain_refusal) - 1));
    if (!line.empty()) last_text_ = line;
}

void Link::give_up(Nanos waited) const {
    const std::string silence = fmt::format("no agent has answered on {} for {} seconds", name(), waited / second);
    if (!breakage_.empty()) fail("{}: {}", silence, breakage_);
    if (ever_answered_) fail("{}", silence);
    const std::string heard = last_text_.empty() ? "" : fmt::format(" (the line said \"{}\")", last_text_);
    fail("{}{}; check that it runs, and at the speed given by --baud", silence, heard);
}

} // namespace pleat::m68020
