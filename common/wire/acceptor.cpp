#include "common/wire/acceptor.hpp"

#include "common/wire/local_socket.hpp"

#include <cerrno>
#include <fmt/core.h>
#include <sys/socket.h>

namespace pleat::wire {

namespace {

constexpr int descriptors_kept_free = 4;
constexpr Nanos retry_interval = 100 * millisecond;

} // namespace

Acceptor::Acceptor(EventLoop& loop, Descriptor listener, Accepted accepted, Complain complain)
    : listener_(std::move(listener)), accepted_(std::move(accepted)), complain_(std::move(complain)),
      watch_(loop, listener_.get()), retry_(loop) {
    await();
}

void Acceptor::await() {
    watch_.when_readable([this] {
        // After a failure the listener stays readable.
        take_waiting() ? await() : retry_.at(now() + retry_interval, [this] { await(); });
    });
}

bool Acceptor::take_waiting() {
    for (;;) {
        sockaddr_storage peer{};
        socklen_t size = sizeof peer;
        Descriptor socket(
            accept4(listener_.get(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
        if (!socket) return errno == EAGAIN;
        if (peer.ss_family == AF_UNIX && !peer_is_this_user(socket)) continue;
        // A new descriptor has the lowest number that is free.
        const long limit = sysconf(_SC_OPEN_MAX);
        if (socket.get() + descriptors_kept_free < limit) {
            accepted_(std::move(socket));
        } else if (complain_) {
            const auto complain_once = std::exchange(complain_, nullptr);
            complain_once(fmt::format("pleat may have only {} files open; raise the limit with `ulimit -n`", limit));
        }
    }
}

} // namespace pleat::wire
