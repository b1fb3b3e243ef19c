// A live run has many parts that end at their own pace: programs, daemons on several hosts, the consultant, the
// recording and the visis. They must be stopped in an order that loses no data and leaves no probe behind.
//
// Run is that order, and nothing more. It passes through these states, and never goes back:
//
//   State      On entering it                                      It ends when
//   starting   an agent, then the programs start; targets attach   a daemon has its first probes in
//   measuring  the recording, the status line and the visis start  nothing is left to measure, --duration is over,
//                                                                  or a signal comes while no program runs
//   stopping   no more programs, targets or hosts are taken        an agent's command has ended
//   detaching  the daemons take out their probes                   each has sent its last data, or 20 s have passed
//   analysing  the store is ended; the consultant concludes        the daemons have answered its last questions
//   closing    the daemons go; recording and summary are written   the programs, daemons and visis have all exited
//
// A run that fails to start goes from `starting` straight to `stopping`.
//
// The work is in the services: DaemonPool, Programs, AgentDaemon, Analysis, Notices, Autosave, StatusLine, VisiServer
// and ScrapeServer.
//
// Rules:
// - A service knows nothing of Run. It reports through callbacks, and only Run changes the state.
// - pleat never ends before a program that it started, and its exit status is the first that is not 0.
// - Everything runs on the event loop's thread.
#pragma once

#include "frontend/process/children.hpp"
#include "frontend/run/notices.hpp"
#include "frontend/run/run_options.hpp"
#include "frontend/visis/live_run.hpp"

namespace pleat {

class AgentDaemon;
class Analysis;
class Autosave;
class DaemonPool;
class Programs;
class ScrapeServer;
class StatusLine;
class VisiServer;

class Run final : LiveRun {
public:
    explicit Run(RunOptions options);
    ~Run() override;

    /// Goes through all the states, and returns pleat's exit status.
    int execute();

    // For a command's own requests, timers and results.
    EventLoop& loop() { return loop_; }
    Store& store() { return store_; }
    Hosts& hosts() { return hosts_; }

private:
    enum class State : std::uint8_t { starting, measuring, stopping, detaching, analysing, closing };

    void enter_starting();
    void enter_measuring();
    void enter_stopping();
    void enter_detaching();
    void enter_analysing();
    void enter_closing();
    /// Has check_progress() called once the event in hand has been dealt with.
    void check_soon();
    void check_progress();
    void take_signal(int signal, bool to_group);

    void start_measured_work();
    void attach_to_targets();
    void announce();
    void note_status(int status);
    void check_named_foci();
    /// Says why, and stops with pleat's own failure.
    void abandon(const std::string& reason);

    // LiveRun.
    Hosts& daemons() override { return hosts_; }
    SourceFetcher& sources() override { return sources_; }
    void consult() override;
    void start_program(const std::vector<std::string>& command, DaemonLink::Done done) override;
    void attach(const std::string& target, DaemonLink::Done done) override;

    // What the services are built on. Each of these takes those that it needs as its constructor's arguments.
    const RunOptions options_;
    EventLoop loop_;
    Children children_;
    Store store_;
    Notices notices_;
    Hosts hosts_;
    SourceFetcher sources_{loop_, hosts_, options_.keeps_source};
    Timer duration_timer_, hint_timer_, check_timer_;

    // The constructor and the destructor give the order of these.
    std::unique_ptr<DaemonPool> daemons_;
    std::unique_ptr<AgentDaemon> agent_; ///< null without --agent
    std::unique_ptr<Programs> programs_;
    std::unique_ptr<Analysis> analysis_;
    std::unique_ptr<Autosave> recording_;
    std::unique_ptr<StatusLine> status_line_;
    std::unique_ptr<VisiServer> visis_;
    std::unique_ptr<ScrapeServer> scrape_server_; ///< null without --prometheus

    State state_ = State::starting;
    bool announced_ = false; ///< the user has been told that measuring has begun
    bool misnamed_ = false;  ///< a focus that the user has named does not fit the daemons' hierarchies
    int exit_status_ = 0;
};

} // namespace pleat
