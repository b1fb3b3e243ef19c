#pragma once

#include "frontend/consultant/consultant.hpp"
#include "frontend/feedback/feedback.hpp"
#include "frontend/hosts/cluster.hpp"
#include "frontend/hosts/control.hpp"
#include "frontend/hosts/missing_ranks.hpp"
#include "frontend/prometheus/scrape_server.hpp"
#include "frontend/run/agent_daemon.hpp"
#include "frontend/run/autosave.hpp"
#include "frontend/run/notice_table.hpp"
#include "frontend/run/run_options.hpp"
#include "frontend/run/status_line.hpp"
#include "frontend/visis/visi_server.hpp"

#include <list>

namespace pleat {

/// One live run, from starting its programs to the summary. It goes on while a program that it started or a
/// descendant of one is running, a daemon is attached to anything, or somebody holds it.
class Run : LiveRun {
public:
    explicit Run(RunOptions run_options);

    const RunOptions options;
    EventLoop loop;
    Children children;
    Store store;
    Hosts hosts;

    /// Work that calls the function that it is given when it has done.
    using AsyncStep = std::function<void(std::function<void()>)>;
    /// Done before the daemons detach, the last one first.
    std::vector<AsyncStep> before_detaching;

    /// Starts the options' programs, attaches to their targets, and returns pleat's exit status when all is over.
    int execute();

    /// The daemon on this host, started when first needed.
    LocalDaemon& local_daemon();
    void start_program(const std::vector<std::string>& command, DaemonLink::Done done) override;
    void attach(const std::string& target, DaemonLink::Done done) override;
    void attach(const std::string& target, bool with_descendants, DaemonLink::Done done);
    /// Keeps the run going, for work that it does not know of, until release().
    void hold() { ++holds_; }
    void release();
    /// Counts for the exit status, which is the first that is not 0.
    void note_status(int status);
    /// Tells the user now, and keeps it in the recording.
    void notice(const std::string& text);
    /// Stops measuring. Programs that were started are still waited for.
    void finish();
    /// Says why, and finishes with pleat's own failure.
    void abandon(const std::string& reason);

private:
    enum class Stage { starting, measuring, finishing, measured };

    Hosts& daemons() override { return hosts; }
    void consult() override;
    void keep_notice(const std::string& text, unsigned times);
    void begin();
    void let_go_of_pipes();
    void serve_control(control_kind kind, const std::string& target, const ControlServer::Reply& reply);
    bool has_started_programs() const { return !options.programs.empty() || !options.remote_programs.empty(); }
    bool has_programs() const { return !programs_.empty() || cluster_.any(&RemoteHost::has_program); }
    void program_ended(int status);
    std::vector<const DaemonLink*> busy_links();
    void name_descendants();
    void open_recording_for_first_process();
    void go_live();
    /// Says that measuring has begun, and opens the visis.
    void announce();
    void report_unmeasured(const std::function<void()>& then);
    void run_steps(std::vector<AsyncStep>& steps, std::function<void()> then);
    void detach();
    void end_data();
    void write_feedback();
    void conclude();
    void take_signal(int signal, bool to_group);
    void review();

    NoticeTable notices_{store.notices};
    ConsultantSettings consultant_settings_;
    Describer describer_;
    std::optional<Consultant> consultant_;
    std::optional<Feedback> feedback_;
    /// Done once all data is in, while the daemons can still be asked.
    std::vector<AsyncStep> before_dismissing_;
    VisiServer visis_;
    StatusLine status_line_;
    Autosave recording_;
    Timer duration_timer_, hint_timer_, descendants_timer_, review_timer_;
    std::optional<LocalDaemon> local_;
    std::optional<AgentDaemon> agent_;
    Cluster cluster_;
    MissingRanks missing_ranks_{loop, hosts};
    ControlServer control_;
    std::optional<ScrapeServer> scrape_server_;
    std::list<HeldChild> held_;
    std::set<int> programs_;
    Stage stage_ = Stage::starting;
    bool awaits_descendants_ = options.awaits_descendants && has_started_programs();
    bool was_live_ = false;
    bool has_let_go_of_output_ = false;
    int holds_ = 0;
    int status_ = 0;
};

} // namespace pleat
