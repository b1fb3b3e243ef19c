// What `pleatd --agent SETTINGS...` becomes: the daemon of a 68020.
#include "common/exit_status.hpp"
#include "common/model/trace.hpp"
#include "common/text/text.hpp"
#include "daemon/serve.hpp"
#include "platforms/m68020/host/machine.hpp"

#include <csignal>
#include <fcntl.h>
#include <fmt/core.h>

int main(int count, char** words) {
    using namespace pleat;
    try {
        const auto settings = TraceSettings::from_arguments(std::vector<std::string>(words + 1, words + count));
        std::signal(SIGPIPE, SIG_IGN);
        if (settings.task.empty() && settings.command.empty()) {
            fmt::print("{}\n", m68020::list_tasks(settings));
            return 0;
        }
        for (const int file : {program_input, program_output}) fcntl(file, F_SETFD, FD_CLOEXEC);
        serve([&](EventLoop& loop, Sink& sink) { return m68020::make_machine(loop, sink, settings); }, "");
    } catch (const std::exception& error) {
        fmt::print(stderr, "pleat: {}\n", printable(error.what()));
        return pleat::own_failure;
    }
}
