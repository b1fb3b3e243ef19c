#include "visi/link.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"
#include "common/wire/local_socket.hpp"

#include <cstdlib>
#include <poll.h>
#include <sys/socket.h>

namespace pleat::visi {
namespace {

// This also bounds the backlog, which grows only while an answer is awaited.
constexpr Nanos answer_patience = 120 * second;

int choose_run() {
    if (const char* const named = std::getenv(wire::run_variable); named && *named) return std::atoi(named);
    const std::vector<int> runs = wire::runs_in_progress();
    if (runs.empty())
        fail("no run is in progress: start one with `pleat run --visi SCRIPT -- COMMAND`, or open a recording with "
             "`pleat view FILE --visi SCRIPT`");
    std::vector<std::string> names;
    for (const int run : runs) names.push_back(std::to_string(run));
    if (runs.size() > 1)
        fail("several runs are in progress: set {} to {}, or use `pleat visi SCRIPT --run PID`", wire::run_variable,
             listed(names, "or"));
    return runs.front();
}

Message take_first(std::deque<Message>& messages) {
    Message message = std::move(messages.front());
    messages.pop_front();
    return message;
}

bool is_reply(to_visi_kind kind) {
    return kind == VISI_ANSWER || kind == VISI_NODES || kind == VISI_CALLS || kind == VISI_TRACE ||
           kind == VISI_FACTS || kind == VISI_FINDINGS || kind == VISI_STEPS || kind == VISI_PRECISION ||
           kind == VISI_SOURCE || kind == VISI_HOT_LINE;
}

} // namespace

Link::Link() {
    const int run = choose_run();
    try {
        socket_ = wire::connect_locally(wire::visi_socket_name(run));
    } catch (const Error&) {
        fail("you have no run in progress with process id {}: unset {} to join your only run", run, wire::run_variable);
    }
    send({FROM_VISI_HELLO, {.hello = wire::hello()}});
}

void Link::receive(Nanos patience) {
    pollfd readable{socket_.get(), POLLIN, 0};
    if (descriptor() < 0) return;
    if (patience > 0 && poll(&readable, 1, static_cast<int>(patience / millisecond) + 1) <= 0) return;
    std::array<char, 1 << 18> chunk;
    const ssize_t size = recv(socket_.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (size <= 0) return close("pleat has gone");
    try {
        reader_.feed({chunk.data(), static_cast<std::size_t>(size)});
        while (const auto frame = reader_.next()) {
            auto message = std::make_unique<const wire::Received<to_visi>>(*frame);
            if ((*message)->kind == VISI_ANSWER) backlog_before_answer_ = backlog_.size();
            (is_reply((*message)->kind) ? replies_ : backlog_).push_back(std::move(message));
        }
    } catch (const Error& error) {
        close(fmt::format("the link to pleat broke: {}", error.what()));
    }
}

Message Link::next() {
    if (backlog_before_answer_ > 0) --backlog_before_answer_;
    return backlog_.empty() ? nullptr : take_first(backlog_);
}

Message Link::await() {
    for (const Nanos deadline = now() + answer_patience; backlog_.empty();) receive_by(deadline);
    return next();
}

void Link::expect_more_data() {
    const auto answered = backlog_.begin() + static_cast<std::ptrdiff_t>(backlog_before_answer_);
    const auto is_end = [](const Message& message) { return (*message)->kind == VISI_END; };
    backlog_.erase(std::remove_if(backlog_.begin(), answered, is_end), answered);
}

Answer Link::ask(const visi_question& question, const std::function<void(const to_visi&)>& list) {
    send({FROM_VISI_REQUEST, {.request = {++token_, question}}});
    std::vector<Message> lists;
    for (const Nanos deadline = now() + answer_patience;;) {
        while (replies_.empty()) receive_by(deadline);
        Message reply = take_first(replies_);
        if ((*reply)->kind != VISI_ANSWER) {
            lists.push_back(std::move(reply));
        } else if (const visi_answer& answer = (*reply)->to_visi_u.answer; answer.token != token_) {
            lists.clear(); // they belong to a request that was given up
        } else {
            if (list)
                for (const Message& part : lists) list(**part);
            return {answer.error, answer.note};
        }
    }
}

// The descriptor's number stays taken, as the caller's event loop may still be watching it.
void Link::close(const std::string& reason) {
    if (close_reason_.empty()) close_reason_ = reason;
    shutdown(socket_.get(), SHUT_RDWR);
}

// If the frontend has gone, receive() finds that out after its last messages.
void Link::send(const from_visi& message) {
    const std::string record = wire::encode(message);
    for (std::string_view rest = record; !rest.empty();) {
        const ssize_t size = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
        if (size < 0 && errno != EINTR) return;
        if (size > 0) rest.remove_prefix(static_cast<std::size_t>(size));
    }
}

void Link::receive_by(Nanos deadline) {
    if (descriptor() < 0) throw Error(close_reason_);
    const Nanos left = deadline - now();
    if (left <= 0) fail("pleat has not answered for {} seconds", answer_patience / second);
    receive(left);
}

} // namespace pleat::visi
