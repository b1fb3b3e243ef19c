#include "frontend/hosts/remote_host.hpp"

#include "common/error.hpp"
#include "common/exit_status.hpp"
#include "common/files.hpp"
#include "common/log.hpp"

#include <csignal>

namespace pleat {

namespace {
/// As many as the heartbeats that open a connection give.
constexpr int readings_before_measuring = 4;
/// No pleat-link sends more than this ahead of the frontend.
constexpr std::size_t most_bytes_ahead = 2 * link::output_window;
} // namespace

RemoteHost::RemoteHost(const Context& context, std::string name, std::function<void()> reconnect)
    : context_(context), name_(std::move(name)), reconnect_(std::move(reconnect)),
      output_lines_(context_.loop, [this](std::string lines) { write_output(STDOUT_FILENO, std::move(lines)); }),
      error_lines_(context_.loop, [this](std::string lines) { write_output(STDERR_FILENO, std::move(lines)); }) {}

void RemoteHost::connect(std::unique_ptr<wire::Transport> transport) {
    if (over_) return link::Session::turn_away(*transport);
    PLEAT_LOG("connected to {}", name());
    if (!session_)
        session_.emplace(context_.loop, "its pleatd", context_.patience,
                         link::Session::Handlers{.received = [this](const link_message& message) { receive(message); },
                                                 .broken = [this](const std::string& reason) { broken(reason); },
                                                 .ended = [this](const std::string& reason) { ended(reason); },
                                                 .timed = [this](const auto& sample) { take_clock_sample(sample); }});
    session_->connect(std::move(transport));
}

void RemoteHost::drop(const std::string& reason) {
    if (session_)
        session_->end(reason);
    else
        ended(reason);
}

void RemoteHost::dismiss() {
    dismissed_ = true;
    state_changed();
}

void RemoteHost::state_changed() {
    if (dismissed_ && !(program_runs_ && link_) && !over_) {
        if (session_)
            session_->say_goodbye();
        else
            ended("");
    }
    context_.hosts.events.changed();
}

void RemoteHost::broken(const std::string& reason) {
    PLEAT_LOG("the connection to {} is broken: {}", name(), reason);
    // One that joined and has nothing left to measure has most likely been cleared away with its job step.
    if (!link_ || (!reconnect_ && link_->is_idle())) return drop(reason);
    if (!cut_off_)
        context_.hosts.events.notice(
            fmt::format("{} is cut off: {}. Its daemon goes on for {:g} s while pleat tries to reach it again", name(),
                        reason, to_seconds(context_.patience)));
    cut_off_ = true;
    if (reconnect_) reconnect_();
}

void RemoteHost::ended(const std::string& reason) {
    if (over_) return;
    over_ = true;
    if (!dismissed_ || program_runs_) problem_ = reason.empty() ? "its daemon has left" : reason;
    if (link_) {
        link_->lost(problem_);
        if (program_runs_)
            context_.hosts.events.notice(
                fmt::format("the program on {} goes on, but its output and status are lost", name()));
    } else {
        const std::string error =
            fmt::format("cannot reach {}: {}", name_, reason.empty() ? "the run is over" : reason);
        if (expected) context_.hosts.coverage().host_missed(name_);
        if (!reconnect_ && !dismissed_) context_.hosts.events.notice(error);
        answer_waiting(error);
    }
    if (program_runs_) end_program(own_failure);
    state_changed();
}

void RemoteHost::when_linked(DaemonLink::Done done) {
    if (link_) return done({});
    awaiting_link_.push_back(std::move(done));
}

void RemoteHost::answer_waiting(const std::string& error) {
    const std::vector<DaemonLink::Done> waiting = std::exchange(awaiting_link_, {});
    for (const DaemonLink::Done& done : waiting) done(error);
}

void RemoteHost::attach(const std::string& target, bool with_descendants, DaemonLink::Done done) {
    when_linked([this, target, with_descendants, done = std::move(done)](const std::string& unreachable) {
        if (!unreachable.empty()) return done(unreachable);
        link_->attach(target, with_descendants,
                      [this, done](const std::string& error) { done(error.empty() ? "" : name() + ": " + error); });
    });
}

void RemoteHost::launch(const std::vector<std::string>& command) {
    program_runs_ = true;
    when_linked([this, command](const std::string& unreachable) {
        if (!unreachable.empty()) return context_.hosts.events.notice(unreachable);
        const std::string directory = real_path(".");
        std::vector<char*> words;
        for (const std::string& word : command) words.push_back(wire::text(word));
        link_launch launch{wire::text(directory), {}};
        wire::lend(launch.command, words);
        session_->send({LINK_LAUNCH, {.launch = launch}});
    });
}

void RemoteHost::signal_program(int number) {
    if (program_runs_ && link_) session_->send({LINK_SIGNAL, {.signal = number}});
}

void RemoteHost::take_clock_sample(const link::ClockSample& sample) {
    if (cut_off_) context_.hosts.events.notice(name() + " is back");
    cut_off_ = false;
    clock_.add(sample);
    const Nanos offset = context_.hosts.origin + clock_.offset(now());
    if (link_) return link_->set_offset(offset);
    ++clock_readings_;
    if (clock_readings_ < readings_before_measuring) return;
    link_ = &context_.hosts.add(*this, name_, offset, HostClock::tolerance);
    take_bytes(LINK_DAEMON, {}); // delivers what the daemon has sent so far
    answer_waiting({});
}

void RemoteHost::receive(const link_message& message) {
    const auto& body = message.link_message_u;
    switch (message.kind) {
    case LINK_BYTES: {
        const auto bytes = wire::items(body.bytes.bytes);
        return take_bytes(body.bytes.stream, {bytes.data(), bytes.size()});
    }
    case LINK_WAITING: return adopt(body.waiting);
    case LINK_EXITED: return end_program(body.status);
    case LINK_DAEMON_GONE:
        // A program's output and status still come.
        return link_ && program_runs_ ? link_->lost(body.how) : drop(body.how);
    default: fail("it sent a message out of turn");
    }
}

void RemoteHost::take_bytes(link_stream stream, std::string_view bytes) {
    if (unwritten_ + bytes_before_link_ > most_bytes_ahead) fail("it sends without end");
    if (stream != LINK_DAEMON) return (stream == LINK_STDOUT ? output_lines_ : error_lines_).add(bytes);
    from_daemon_.feed(bytes);
    bytes_before_link_ = link_ ? 0 : bytes_before_link_ + bytes.size();
    if (!link_) return;
    while (const auto frame = from_daemon_.next()) link_->receive(*frame);
}

void RemoteHost::adopt(int pid) {
    when_linked([this, pid](const std::string& unreachable) {
        if (!unreachable.empty()) return;
        link_->adopt(pid, [this, pid](const std::string& error) {
            if (!error.empty() && program_runs_) {
                context_.hosts.events.notice(fmt::format("{}: {}", name(), error));
                dismissed_ = true;
                return end_program(own_failure);
            }
            if (!error.empty() && link_->is_open()) context_.hosts.coverage().set(Coverage::Missing::for_good);
            session_->send({LINK_RELEASE, {.release = {pid, wire::text(error)}}});
        });
    });
}

void RemoteHost::write_output(int descriptor, std::string bytes) {
    const std::size_t size = bytes.size();
    unwritten_ += size;
    context_.output.write(descriptor, std::move(bytes), [this, size](int error) {
        unwritten_ -= size;
        if (error != 0) lose_output(error);
        session_->send({LINK_WRITTEN, {.written = static_cast<u_int>(size)}});
        if (!has_program()) state_changed();
    });
}

// A local program would be killed by a pipe that has no reader, and would itself see any other failure.
void RemoteHost::lose_output(int error) {
    if (error == EPIPE) return signal_program(SIGPIPE);
    if (output_lost_) return;
    output_lost_ = true;
    context_.hosts.events.notice(
        fmt::format("cannot write the output of the program on {}: {}", name(), std::strerror(error)));
    context_.note_status(own_failure);
}

void RemoteHost::end_program(int status) {
    output_lines_.flush();
    error_lines_.flush();
    if (program_runs_) {
        PLEAT_LOG("the program on {} has ended with status {}", name(), status);
        program_runs_ = false;
        context_.note_status(status);
    }
    state_changed();
}

} // namespace pleat
