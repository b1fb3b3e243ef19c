// pleat-link: what stands between a remote pleatd and the network.
//
//   start ID PATIENCE NAME   start a proxy and its daemon, then do as `resume`
//   resume ID                join standard input and output, which ssh carries, to that proxy
//   join                     start a proxy for the run that the environment names, unless this host has one

#include "common/error.hpp"
#include "common/exit_status.hpp"
#include "common/files.hpp"
#include "common/wire/local_socket.hpp"
#include "daemon/link/frontend_proxy.hpp"

#include <fcntl.h>
#include <sched.h>
#include <thread>

namespace {

using namespace pleat;
using namespace pleat::link;

/// Leaves behind all that ties this process to ssh or to the rank that started it, but for one descriptor.
void daemonize(const Descriptor& kept) {
    setsid();
    const int nothing = open("/dev/null", O_RDWR);
    for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, standard);
    close_range(STDERR_FILENO + 1, kept.get() - 1, 0);
    close_range(kept.get() + 1, ~0U, 0);
    Invitation::clear_environment();
}

bool has_listener(const std::string& socket_name) {
    try {
        return bool(wire::connect_locally(socket_name));
    } catch (const Error&) {
        return false;
    }
}

/// Ranks start together, and the one that has bound the socket may not be listening yet.
Descriptor listen_unless_taken(const std::string& socket_name) {
    for (const Nanos deadline = now() + 5 * second;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
        try {
            return wire::listen_locally(socket_name);
        } catch (const Error&) {
            if (has_listener(socket_name)) return {};
            if (now() > deadline) throw;
        }
    }
}

/// Starts a proxy in the background that owns this local socket, unless there already is one.
void start_proxy(const std::string& socket_name, const std::string& host_name, Nanos patience,
                 const std::function<void(FrontendProxy&, Descriptor)>& start_serving) {
    Descriptor listener = listen_unless_taken(socket_name);
    if (!listener) return;
    const int child = fork();
    if (child < 0) fail_errno("cannot start the daemon");
    if (child > 0) return;
    daemonize(listener);
    EventLoop loop;
    FrontendProxy proxy(loop, {installed_file("bin/pleatd"), "--name", host_name}, patience);
    start_serving(proxy, std::move(listener));
    loop.run();
    _exit(0);
}

void copy(int from, int to) {
    std::array<char, LINK_MAX_BYTES> chunk;
    for (ssize_t size = 0; (size = read(from, chunk.data(), chunk.size())) > 0;)
        if (!write_all(to, {chunk.data(), static_cast<std::size_t>(size)})) return;
}

[[noreturn]] void relay(const std::string& socket_name) {
    Descriptor proxy;
    try {
        proxy = wire::connect_locally(socket_name);
    } catch (const Error&) {
        _exit(daemon_gone_status);
    }
    write_all(STDOUT_FILENO, start_marker);
    std::thread([&] {
        copy(STDIN_FILENO, proxy.get());
        shutdown(proxy.get(), SHUT_WR);
    }).detach();
    copy(proxy.get(), STDOUT_FILENO);
    _exit(0);
}

void join() {
    const std::optional<Invitation> invitation = Invitation::from_environment();
    if (!invitation) fail("there is no run to join");
    // A launcher binds each rank to its own processors, and the daemon should not take its time from one of them.
    cpu_set_t any;
    std::memset(&any, 0xff, sizeof any);
    sched_setaffinity(0, sizeof any, &any);
    start_proxy(
        invitation->adoption_socket_name(), own_host_name(), invitation->patience,
        [&](FrontendProxy& proxy, Descriptor adoption_socket) { proxy.join(*invitation, std::move(adoption_socket)); });
}

} // namespace

int main(int count, char** words) {
    reserve_standard_descriptors();
    try {
        const std::vector<std::string> arguments(words + 1, words + count);
        const auto is = [&](std::string_view verb, std::size_t size) {
            return arguments.size() == size && arguments[0] == verb;
        };
        if (is("join", 1)) {
            join();
            return 0;
        }
        if (!is("start", 4) && !is("resume", 2))
            fail("this is release {}, which does not know these arguments; install the same release on every host",
                 PLEAT_VERSION);
        const std::string socket_name = fmt::format("pleat/{}/{}", geteuid(), arguments[1]);
        if (is("start", 4))
            start_proxy(socket_name, arguments[3], std::stoll(arguments[2]),
                        [](FrontendProxy& proxy, Descriptor listener) { proxy.await_frontend(std::move(listener)); });
        relay(socket_name);
    } catch (const std::exception& error) {
        fmt::print(stderr, "pleatd: {}\n", error.what());
        return own_failure;
    }
}
