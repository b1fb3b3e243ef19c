#pragma once

#include "common/wire/framing.hpp"
#include "frontend/hosts/host_clock.hpp"
#include "frontend/hosts/hosts.hpp"
#include "frontend/hosts/program_output.hpp"

namespace pleat {

/// The frontend's side of one pleat-link: its daemon, its clock and its program, over however many connections.
class RemoteHost final : public wire::Channel {
public:
    /// What the hosts of a run share.
    struct Context {
        EventLoop& loop;
        Hosts& hosts;
        OutputWriter& output;
        Nanos patience;
        std::function<void(int status)> note_status; ///< towards pleat's exit status
    };

    /// `reconnect` asks for a new connection. A host that joined by itself has none: it reconnects by itself.
    RemoteHost(const Context& context, std::string name, std::function<void()> reconnect);

    /// The run's aggregates are partial if this host is never reached.
    bool expected = false;

    void connect(std::unique_ptr<wire::Transport> transport);
    /// Gives the host up.
    void drop(const std::string& reason);
    /// Lets the host go, as soon as its program has ended.
    void dismiss();

    /// `done` is called when the daemon can be spoken to, or with the reason why it never will.
    void when_linked(DaemonLink::Done done);
    void attach(const std::string& target, bool with_descendants, DaemonLink::Done done);
    void launch(const std::vector<std::string>& command);
    void signal_program(int number);

    const std::string& name() const { return link_ ? link_->name() : name_; }
    /// Null until it has been reached.
    DaemonLink* link() const { return link_; }
    const HostClock& clock() const { return clock_; }
    /// Why it was given up.
    const std::string& problem() const { return problem_; }
    bool is_connected() const { return session_ && session_->connected(); }
    bool is_over() const { return over_; }
    bool is_awaited() const { return !awaiting_link_.empty(); }
    /// Its program is yet to start, is running, or has output that is yet to be written.
    bool has_program() const { return program_runs_ || unwritten_ > 0; }

    void send(std::string records) override { session_->send_bytes(LINK_DAEMON, records); }
    std::size_t queued() const override { return session_->backlog(); }

private:
    void receive(const link_message& message);
    void take_bytes(link_stream stream, std::string_view bytes);
    void take_clock_sample(const link::ClockSample& sample);
    void answer_waiting(const std::string& error);
    void adopt(int pid);
    void write_output(int descriptor, std::string bytes);
    void lose_output(int error);
    void end_program(int status);
    void state_changed();
    void broken(const std::string& reason);
    void ended(const std::string& reason);

    Context context_;
    std::string name_;
    std::function<void()> reconnect_;
    std::optional<link::Session> session_;
    HostClock clock_;
    int clock_readings_ = 0;
    wire::FrameReader from_daemon_;
    std::size_t bytes_before_link_ = 0;
    DaemonLink* link_ = nullptr;
    std::vector<DaemonLink::Done> awaiting_link_;
    std::string problem_;
    bool cut_off_ = false;
    bool dismissed_ = false;
    bool over_ = false;

    LineBuffer output_lines_, error_lines_;
    std::size_t unwritten_ = 0;
    bool program_runs_ = false;
    bool output_lost_ = false;
};

} // namespace pleat
