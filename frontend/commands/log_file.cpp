#include "frontend/commands/log_file.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/link/invitation.hpp"
#include "common/log.hpp"
#include "common/text/text.hpp"
#include "frontend/process/say.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>

namespace pleat {
namespace {

std::string time_of_day() {
    const Nanos time = read_clock(CLOCK_REALTIME);
    return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(std::time_t{time / second}), time % second / microsecond);
}

} // namespace

void log_to_file(const std::string& path) {
    // Appending whole lines lets the ranks of a job share one file.
    const auto file = std::make_shared<Descriptor>(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    if (!*file) fail_errno("cannot write the log {}", path);
    const std::string author = fmt::format("{}:{}", printable(link::own_host_name()), getpid());
    set_log_writer([file, path, author](const std::string& text) {
        if (!*file || write_all(file->get(), fmt::format("{} {} {}\n", time_of_day(), author, printable(text)))) return;
        say(fmt::format("cannot write the log {}: {}. It ends here", path, std::strerror(errno)));
        *file = Descriptor();
    });
}

} // namespace pleat
