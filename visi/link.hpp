#pragma once

#include "common/descriptor.hpp"
#include "common/time.hpp"
#include "common/wire/framing.hpp"
#include "common/wire/visi_protocol.hpp"

#include <deque>
#include <functional>
#include <memory>

namespace pleat::visi {

using Message = std::unique_ptr<const wire::Received<to_visi>>;

struct Answer {
    std::string error;
    std::string note;
};

/// The socket to the frontend. It needs no event loop of its own, so a visi can live in any toolkit's.
class Link {
public:
    Link();

    /// Takes in what has arrived, waiting this long for it. A broken link closes and keeps the reason.
    void receive(Nanos patience);
    /// The oldest message that is not part of an answer, or null.
    Message next();
    /// Waits for such a message. Fails if none can come.
    Message await();
    bool has_backlog() const { return !backlog_.empty(); }
    /// Forgets any VISI_END that came before the last answer: more data is on its way, and then another.
    void expect_more_data();

    /// Waits for the answer, and hands the lists that come with it to `list`. Fails if none can come.
    Answer ask(const visi_question& question, const std::function<void(const to_visi&)>& list = {});

    void close(const std::string& reason);
    /// -1 once it is closed.
    int descriptor() const { return close_reason_.empty() ? socket_.get() : -1; }
    const std::string& close_reason() const { return close_reason_; }

private:
    void send(const from_visi& message);
    void receive_by(Nanos deadline);

    Descriptor socket_;
    wire::FrameReader reader_;
    std::deque<Message> backlog_;
    std::deque<Message> replies_;
    std::size_t backlog_before_answer_ = 0;
    unsigned token_ = 0;
    std::string close_reason_;
};

} // namespace pleat::visi
