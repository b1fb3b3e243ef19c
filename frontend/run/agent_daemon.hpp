#pragma once

#include "frontend/hosts/local_daemon.hpp"
#include "frontend/run/run_options.hpp"

namespace pleat {

/// The pleatd that drives an agent on another processor, as one more machine in a run.
class AgentDaemon {
public:
    struct Handlers {
        /// The agent is counting. If this throws Error, `failed` is called.
        std::function<void()> attached;
        std::function<void(const std::string& reason)> failed;
        /// Its task or command has ended, or is no longer waited for. Called at most once.
        std::function<void(int status)> ended;
    };

    /// The options must have an agent.
    AgentDaemon(EventLoop& loop, Children& children, Hosts& hosts, const RunOptions& options, Handlers handlers);

    /// The run lasts as long as the agent's task or command, unless it has programs of its own.
    bool keeps_run_going() const { return awaited_; }
    /// pleat has got a signal that ends a run.
    void interrupt(int signal);
    /// Stops counting, and calls `done` when the command has ended, if there is one. The daemon serves the command's
    /// input and output, so it is still needed when --duration has run out.
    void await_command(std::function<void()> done);
    void dismiss() { daemon_.dismiss(); }
    bool has_exited() const { return daemon_.has_exited(); }

private:
    void attach_answered(const std::string& error);
    void end(int status);
    void stop_awaiting();

    Hosts& hosts_;
    const Handlers handlers_;
    const bool has_command_;
    const bool run_has_programs_;
    LocalDaemon daemon_;
    bool answered_ = false;
    bool killed_ = false;
    bool awaited_ = true;
    bool ended_ = false;
    std::function<void()> command_ended_;
};

/// pleatd's arguments for these settings.
std::vector<std::string> agent_arguments(const TraceSettings& settings);

} // namespace pleat
