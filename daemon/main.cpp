#include "common/error.hpp"
#include "common/wire/connection.hpp"
#include "daemon/daemon.hpp"
#include "platforms/linux/linux_machine.hpp"

#include <csignal>
#include <sys/resource.h>
#include <sys/stat.h>

namespace {

using namespace pleat;

constexpr int own_failure = 125;

/// Sources keep files open for each thread while they may.
void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/// Serves the frontend at the other end of standard input until it goes.
void serve(const Daemon::MakeMachine& make_machine) {
    if (struct stat input{}; fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode))
        fail("this is pleat's daemon, which pleat starts by itself; see `pleat --help`");

    EventLoop loop;
    // The terminal's signals are for the program and the frontend.
    const SignalWatch signals(loop, {SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGPIPE}, [&](int number) {
        if (number == SIGTERM) loop.stop();
    });
    std::optional<Daemon> daemon;
    std::string problem;
    wire::Connection frontend(loop, Descriptor(STDIN_FILENO),
                              {.received = [&](std::string_view frame) { daemon->receive(frame); },
                               .closed =
                                   [&](const std::string& reason) {
                                       problem = reason;
                                       loop.stop();
                                   }});
    daemon.emplace(loop, frontend, make_machine, "");
    loop.run();
    daemon->finish();
    if (!problem.empty()) fail("gave up on the frontend: {}", problem);
}

} // namespace

int main() {
    try {
        raise_descriptor_limit();
        serve(make_linux_machine);
    } catch (const std::exception& error) {
        fmt::print(stderr, "pleatd: {}\n", error.what());
        return own_failure;
    }
}
