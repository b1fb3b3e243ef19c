#include "daemon/serve.hpp"

#include "common/error.hpp"
#include "common/wire/connection.hpp"

#include <csignal>
#include <sys/stat.h>

namespace pleat {

void serve(const Daemon::MakeMachine& make_machine, const std::string& host_name) {
    if (struct stat input{}; fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode))
        fail("this is pleat's daemon, which pleat starts by itself; see `pleat --help`");

    EventLoop loop;
    // The terminal's signals are for the program and the frontend. A failed write says enough by itself.
    const SignalWatch signals(loop, {SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGPIPE, SIGXFSZ}, [&](int number) {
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
    daemon.emplace(loop, frontend, make_machine, host_name);
    loop.run();
    daemon->finish();
    if (!problem.empty()) fail("gave up on the frontend: {}", problem);
    daemon->release();
}

} // namespace pleat
