#pragma once

#include "frontend/hosts/local_daemon.hpp"

namespace pleat {

class Run;

/// The pleatd that drives an agent on another processor, as one more machine in a run. The run lasts as long as
/// the agent's task or command, unless it has programs of its own.
class AgentDaemon {
public:
    /// Calls `attached` once the agent is counting, or else abandons the run.
    AgentDaemon(Run& run, const TraceSettings& settings, std::function<void()> attached);

    void dismiss() { daemon_.dismiss(); }
    bool has_exited() const { return daemon_.has_exited(); }

private:
    void look_after_command();
    /// Its task or command is no longer to be waited for.
    void end(int status);

    Run& run_;
    LocalDaemon daemon_;
    bool answered_ = false;
    bool killed_ = false;
    bool holding_ = false;
    bool ended_ = false;
    std::function<void()> at_end_;
};

/// pleatd's arguments for these settings.
std::vector<std::string> agent_arguments(const TraceSettings& settings);

} // namespace pleat
