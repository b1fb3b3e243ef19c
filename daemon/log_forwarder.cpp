#include "daemon/log_forwarder.hpp"

#include "common/log.hpp"
#include "daemon/outbox.hpp"

#include <thread>

namespace pleat {

namespace {
/// The log must not crowd out the data for a frontend that is stopped or cut off.
constexpr std::size_t largest_backlog = std::size_t{2} << 20;
} // namespace

LogForwarder::LogForwarder(EventLoop& loop, wire::Channel& frontend) : frontend_(frontend) {
    set_log_writer([this, &loop, loop_thread = std::this_thread::get_id()](const std::string& text) {
        const std::string line = bounded(fmt::format("[{:.6f}] {}", to_seconds(now()), text), WIRE_MAX_TEXT);
        if (std::this_thread::get_id() == loop_thread) return send(line);
        loop.post([self = std::weak_ptr(self_), line] {
            if (const auto forwarder = self.lock()) (*forwarder)->send(line);
        });
    });
}

LogForwarder::~LogForwarder() { set_log_writer({}); }

void LogForwarder::send(const std::string& text) {
    if (frontend_.queued() > largest_backlog) {
        ++skipped_;
        return;
    }
    const auto put = [this](const std::string& line) {
        frontend_.send(wire::encode<from_daemon>({DAEMON_LOG, {.log = wire::text(line)}}));
    };
    if (skipped_ > 0) put(fmt::format("{} lines were left out while the frontend was behind", skipped_));
    skipped_ = 0;
    put(text);
}

} // namespace pleat
