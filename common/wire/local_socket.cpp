#include "common/wire/local_socket.hpp"

#include "common/error.hpp"

#include <cstdlib>
#include <fstream>
#include <set>
#include <sys/socket.h>
#include <sys/un.h>

namespace pleat::wire {

namespace {

std::string visi_socket_prefix() { return fmt::format("pleat/{}/visi/", geteuid()); }

/// Binds or connects.
bool apply_address(int (*operation)(int, const sockaddr*, socklen_t), const Descriptor& socket,
                   const std::string& name) {
    sockaddr_un address{.sun_family = AF_UNIX};
    const std::size_t length = name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
    return socket && operation(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0;
}

} // namespace

std::string visi_socket_name(int run) { return visi_socket_prefix() + std::to_string(run); }
std::string control_socket_name(int run) { return fmt::format("pleat/{}/control/{}", geteuid(), run); }

std::vector<int> runs_in_progress() {
    const std::string prefix = " @" + visi_socket_prefix();
    std::set<int> runs;
    std::ifstream sockets("/proc/net/unix");
    for (std::string line; std::getline(sockets, line);)
        if (const std::size_t at = line.find(prefix); at != std::string::npos)
            runs.insert(std::atoi(line.c_str() + at + prefix.size()));
    return {runs.begin(), runs.end()};
}

std::pair<Descriptor, Descriptor> socket_pair() {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_errno("cannot make a pair of sockets");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Descriptor listen_locally(const std::string& name) {
    Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!apply_address(bind, listener, name) || listen(listener.get(), SOMAXCONN) != 0)
        fail_errno("cannot listen on the local socket {}", name);
    return listener;
}

bool peer_is_this_user(const Descriptor& socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

Descriptor connect_locally(const std::string& name) {
    Descriptor peer(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!apply_address(connect, peer, name)) fail_errno("cannot connect to the local socket {}", name);
    if (!peer_is_this_user(peer)) fail("the local socket {} belongs to another user", name);
    return peer;
}

} // namespace pleat::wire
