#pragma once

#include "frontend/hosts/missing_ranks.hpp"
#include "frontend/run/autosave.hpp"
#include "frontend/run/daemon_pool.hpp"

namespace pleat {

/// The programs that a run starts, on this host and on others, and the descendants that outlive them.
///
/// A local program is forked first, and calls exec only once the daemon has attached to it.
class Programs {
public:
    /// The first program gives `recording` its name. `note_status` gets the status of each one.
    Programs(EventLoop& loop, Children& children, Hosts& hosts, DaemonPool& daemons, Autosave& recording,
             const RunOptions& options, std::function<void(int status)> note_status);

    /// Starts those that the options name. `failed` is called if a local one cannot be measured.
    void start_all(const std::function<void(const std::string& error)>& failed);
    /// Starts one on this host.
    void start(const std::vector<std::string>& command, DaemonLink::Done done);
    /// Starts no more, not even those that have been forked already.
    void close() { closed_ = true; }

    void signal_local(int signal) const;
    void signal_remote(int signal);
    void program_ended(int status);
    /// One is yet to start, is running, or has output that is yet to be written.
    bool any_running() const;

    /// The run is to go on for the sake of processes that the programs have left behind.
    bool awaits_descendants() const { return awaits_descendants_ && !daemons_.busy_hosts().empty(); }
    void stop_awaiting_descendants() { awaits_descendants_ = false; }

    /// Names the processes that were detached at this time of the run or later.
    void report_survivors(Nanos since) const;
    /// For the end of the run.
    void report_missing_ranks(bool programs_succeeded) { missing_ranks_.conclude(programs_succeeded); }

private:
    void release_pipes();
    void report_descendants();

    Children& children_;
    Hosts& hosts_;
    DaemonPool& daemons_;
    Autosave& recording_;
    const RunOptions& options_;
    std::function<void(int)> note_status_;
    MissingRanks missing_ranks_;
    Timer descendants_timer_;
    std::list<HeldChild> before_exec_;
    std::set<int> local_pids_;
    bool awaits_descendants_;
    bool released_output_ = false;
    bool closed_ = false;
};

} // namespace pleat
