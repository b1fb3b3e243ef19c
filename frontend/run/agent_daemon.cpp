#include "frontend/run/agent_daemon.hpp"

#include "common/error.hpp"

#include <utility>

namespace pleat {
namespace {

/// In the daemon's process, before it takes the frontend's socket for its standard input and output.
void pass_on_standard_files() {
    dup2(STDIN_FILENO, program_input);
    dup2(STDOUT_FILENO, program_output);
}

} // namespace

std::vector<std::string> agent_arguments(const TraceSettings& settings) {
    std::vector<std::string> arguments = settings.to_arguments();
    arguments.insert(arguments.begin(), "--agent");
    return arguments;
}

AgentDaemon::AgentDaemon(EventLoop& loop, Children& children, Hosts& hosts, const RunOptions& options,
                         Handlers handlers)
    : hosts_(hosts), handlers_(std::move(handlers)), has_command_(!options.agent->command.empty()),
      run_has_programs_(options.starts_programs()),
      daemon_(loop, children, hosts, agent_arguments(*options.agent), pass_on_standard_files,
              [this] { end(hosts_.store.ended() ? 0 : own_failure); }) {
    hosts.on_message([this](DaemonLink& link, const from_daemon& message) {
        if (&link == &daemon_.link() && message.kind == DAEMON_EXIT) end(message.from_daemon_u.exit_status);
    });
    // The daemon's arguments name the target.
    static const std::string no_target;
    const auto question = [](unsigned token) {
        return to_daemon{TO_DAEMON_ATTACH, {.attach = {token, wire::text(no_target)}}};
    };
    daemon_.link().ask(question, std::bind_front(&AgentDaemon::attach_answered, this));
}

void AgentDaemon::attach_answered(const std::string& error) {
    answered_ = true;
    try {
        if (!error.empty()) throw Error(error);
        handlers_.attached();
    } catch (const Error& failure) {
        ended_ = true;
        if (!killed_) handlers_.failed(failure.what());
    }
    if (run_has_programs_) stop_awaiting();
}

void AgentDaemon::interrupt(int signal) {
    // No signal reaches the command, so one that ends the run counts as ending it too.
    if (has_command_ || !answered_) end(128 + signal);
    // Loading a program over a slow line takes minutes, and there are no counts to wait for yet.
    if (!answered_) killed_ = kill(daemon_.pid(), SIGKILL) == 0;
}

void AgentDaemon::await_command(std::function<void()> done) {
    if (!has_command_ || ended_) return done();
    command_ended_ = std::move(done);
    hosts_.control(WIRE_DETACH, root::process, [](const std::string&) {});
}

void AgentDaemon::end(int status) {
    if (!ended_) handlers_.ended(status);
    ended_ = true;
    stop_awaiting();
    const std::function<void()> done = std::exchange(command_ended_, nullptr);
    if (done) done();
}

void AgentDaemon::stop_awaiting() {
    awaited_ = false;
    hosts_.events.changed();
}

} // namespace pleat
