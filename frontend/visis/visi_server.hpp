// A visi is another process, which may be slow, stopped or wrong, and may join a run at any time.
//
// VisiServer starts visis and accepts their connections. Each connection has a VisiSession, which answers its
// requests, and a VisiFeed, which watches the store and sends what has changed. A live run and a recording are served
// by the same code; what only a live run can do is behind LiveRun.
//
// Rules:
// - A visi never holds up the run. What it has not read yet is noted as changes, not queued as data.
// - Only the user's own processes may connect, and what they send is checked.
#pragma once

#include "common/wire/acceptor.hpp"
#include "frontend/process/children.hpp"
#include "frontend/visis/visi_session.hpp"

namespace pleat {

/// Starts visis, and serves them and any others that join, from a live run or a recording.
class VisiServer {
public:
    static constexpr std::size_t most_visis = 256;

    /// `live_run` is null for a recording. `on_change` is called whenever is_done() may have become true.
    VisiServer(EventLoop& event_loop, Children& children, Store& served, LiveRun* live_run, bool gui,
               std::function<void()> on_change);

    EventLoop& loop;
    Store& store;
    LiveRun* const live;
    const std::function<void()> changed;

    void open(const std::string& visi, VisiOpening opening);
    /// Destroys a session whose connection has closed. The reason, if there is one, is told to the user.
    void drop(const VisiSession& session, const std::string& reason);
    /// The run is over: visis that were started here get as long as they like, others a moment to read the rest.
    void close_when_done();
    /// Gives those that were started here only a moment too, and then ends them.
    void hurry();
    bool is_done() const;
    /// Whether one that was started here has exited with an error.
    bool any_failed() const { return any_failed_; }

private:
    struct Started {
        std::string name;
        VisiOpening opening;
    };

    void admit(Descriptor socket);

    Children& children_;
    bool gui_;
    wire::Acceptor acceptor_;
    Timer grace_timer_;
    std::vector<std::shared_ptr<VisiSession>> sessions_;
    std::map<int, Started> started_; ///< by pid
    bool hurried_ = false;
    bool grace_over_ = false;
    bool any_failed_ = false;
};

/// The command that runs a stock visi, a script or a compiled visi. Fails with the nearest names if there is none.
std::vector<std::string> visi_command_line(const std::string& visi, bool gui);

/// Whether there is a display to open windows on.
bool has_display();

} // namespace pleat
