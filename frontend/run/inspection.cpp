#include "frontend/run/inspection.hpp"

#include "common/error.hpp"
#include "frontend/process/say.hpp"
#include "frontend/report/presentation.hpp"

namespace pleat {
namespace {
constexpr Nanos progress_interval = 5 * second;
} // namespace

void choose_subject(RunOptions& options, const std::vector<std::string>& command, const std::string& pid,
                    const std::string& option, const std::vector<std::string>& settings) {
    if (command.empty() == pid.empty()) fail("give either a command, after --, or --pid");
    if (!options.hosts.empty()) fail("this works on one host only; run pleat there");
    if (!command.empty()) options.programs.push_back(command);
    if (!pid.empty()) options.targets.push_back(pid);
    // Both can slow a process a thousandfold, so they take only the one that is named.
    options.attaches_descendants = false;
    options.daemon_arguments = settings;
    options.daemon_arguments.insert(options.daemon_arguments.begin(), option);
}

int execute_inspection(Run& run) {
    std::optional<int> refusal;
    run.hosts().on_message([&](DaemonLink&, const from_daemon& message) {
        if (message.kind == DAEMON_EXIT) refusal = message.from_daemon_u.exit_status;
    });

    Timer timer(run.loop());
    std::int64_t earlier = 0;
    const std::function<void()> tell_progress = [&] {
        if (const auto id = run.store().find({metric::instructions}); id && !run.store().ended()) {
            const std::int64_t total = run.store().data(*id).exact_total();
            const std::int64_t rate = (total - earlier) * second / progress_interval;
            earlier = total;
            if (rate > 0)
                say(fmt::format("stepped {} instructions so far, {} a second", grouped(total), grouped(rate)));
        }
        timer.at(now() + progress_interval, tell_progress);
    };
    if (!isatty(STDERR_FILENO)) tell_progress();

    const int status = run.execute();
    return refusal.value_or(status);
}

} // namespace pleat
