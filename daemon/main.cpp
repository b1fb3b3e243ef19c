#include "common/error.hpp"
#include "common/files.hpp"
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

/// ssh asks for pleatd, which is on the PATH. The network and its libraries are another program's business.
[[noreturn]] void become_link(char** arguments) {
    const std::string program = installed_file("libexec/pleat-link");
    arguments[0] = const_cast<char*>(program.c_str());
    execv(arguments[0], arguments);
    fail_errno("cannot run {}", program);
}

/// Serves the frontend at the other end of standard input until it goes.
void serve(const Daemon::MakeMachine& make_machine, const std::string& host_name) {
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
    daemon.emplace(loop, frontend, make_machine, host_name);
    loop.run();
    daemon->finish();
    if (!problem.empty()) fail("gave up on the frontend: {}", problem);
}

} // namespace

int main(int count, char** words) {
    try {
        const std::string_view option = count > 1 ? words[1] : "";
        if (option == "--version") {
            fmt::print("pleatd {}\n", PLEAT_VERSION);
            return 0;
        }
        if (option == "--link") become_link(words + 1);
        raise_descriptor_limit();
        serve(make_linux_machine, option == "--name" && count > 2 ? words[2] : "");
    } catch (const std::exception& error) {
        fmt::print(stderr, "pleatd: {}\n", error.what());
        return own_failure;
    }
}
