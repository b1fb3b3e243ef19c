#include "frontend/run/agent_daemon.hpp"

#include "common/error.hpp"
#include "common/text.hpp"
#include "frontend/run/run.hpp"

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

AgentDaemon::AgentDaemon(Run& run, const TraceSettings& settings, std::function<void()> attached)
    : run_(run), daemon_(run.loop, run.children, run.hosts, agent_arguments(settings), pass_on_standard_files,
                         [this] { end(run_.store.ended() ? 0 : own_failure); }) {
    std::vector<std::string> words;
    for (const std::string& word : settings.command) words.push_back(shell_quoted(word));
    const std::string subject = words.empty() ? settings.task + " on " + settings.agent : joined(words, " ");
    run.store.title = (run.store.title + (run.store.title.empty() ? "" : ", ") + subject).substr(0, WIRE_MAX_TEXT);

    run.hosts.listeners.emplace_back([this](DaemonLink& link, const from_daemon& message) {
        if (&link == &daemon_.link() && message.kind == DAEMON_EXIT) end(message.from_daemon_u.exit_status);
    });
    if (!settings.command.empty()) look_after_command();

    run.children.signalled = [this, has_command = !settings.command.empty(),
                              others = std::move(run.children.signalled)](int signal, bool to_group) {
        if (signal == SIGINT || signal == SIGQUIT || signal == SIGTERM || signal == SIGHUP) {
            // No signal reaches the command, so one that ends the run counts as ending it too.
            if (has_command || !answered_) end(128 + signal);
            // Loading a program over a slow line takes minutes, and there are no counts to wait for yet.
            killed_ = !answered_ && kill(daemon_.pid(), SIGKILL) == 0;
        }
        others(signal, to_group);
    };

    run.hold();
    holding_ = true;
    static const std::string as_set_out;
    daemon_.link().ask(
        [](unsigned token) {
            return to_daemon{TO_DAEMON_ATTACH, {.attach = {token, wire::text(as_set_out)}}};
        },
        [this, attached = std::move(attached)](const std::string& error) {
            answered_ = true;
            try {
                if (!error.empty()) throw Error(error);
                attached();
            } catch (const Error& failure) {
                ended_ = true;
                if (!killed_) run_.abandon(failure.what());
            }
            const bool has_programs = !run_.options.programs.empty() || !run_.options.remote_programs.empty();
            if (has_programs && std::exchange(holding_, false)) run_.release();
        });
}

/// The daemon serves the command's input and output, so it is still needed when --duration has run out.
void AgentDaemon::look_after_command() {
    run_.before_detaching.emplace_back([this](std::function<void()> go_on) {
        if (ended_) return go_on();
        at_end_ = std::move(go_on);
        run_.hosts.control(WIRE_DETACH, root::process, [](const std::string&) {});
    });
}

void AgentDaemon::end(int status) {
    if (!std::exchange(ended_, true)) run_.note_status(status);
    if (std::exchange(holding_, false)) run_.release();
    if (at_end_) std::exchange(at_end_, nullptr)();
}

} // namespace pleat
