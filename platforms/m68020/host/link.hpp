#pragma once

#include "common/time.hpp"
#include "platforms/m68020/host/line.hpp"
#include "platforms/m68020/protocol.hpp"

#include <atomic>
#include <functional>
#include <optional>

namespace pleat::m68020 {

/// Requests and their answers over a line that loses and garbles bytes. One thread uses it, and blocks in it.
class Link {
public:
    Link(std::unique_ptr<Line> line, unsigned baud, Nanos patience);

    std::string name() const { return line_->name(); }

    /// Asks until the agent answers, and returns the answer's fields, which last until the next call.
    /// Fails with the agent's refusal, or when the patience runs out.
    PacketReader ask(Message message, const Packet& fields = {});
    /// Returns at `deadline`, or as soon as the agent asks for attention or another thread calls wake().
    void wait_until(Nanos deadline);

    // Any thread may call these two.
    /// Returns the earlier one.
    Nanos set_patience(Nanos patience) { return patience_.exchange(patience); }
    void wake();

    /// Told when the agent falls silent, and when it is back.
    std::function<void(const std::string&)> notice = [](const std::string&) {};

private:
    void send(std::span<const u8> frame);
    /// Waits for bytes until `deadline` and takes them in. Returns whether there were any.
    bool receive(Nanos deadline);
    void take(const Packet& packet);
    void take_as_text(u8 byte);
    [[noreturn]] void give_up(Nanos waited) const;

    std::unique_ptr<Line> line_;
    Nanos byte_time_;
    std::atomic<Nanos> patience_;
    Descriptor alarm_;
    std::string breakage_; ///< why the line is broken
    Nanos next_reopening_ = 0;

    frame::Decoder decoder_;
    u32 sequence_;
    std::optional<Packet> answer_;
    bool attention_ = false;
    bool ever_answered_ = false;
    std::string text_; ///< the last line, before any answer
    std::string last_text_;
};

} // namespace pleat::m68020
