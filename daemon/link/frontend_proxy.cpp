#include "daemon/link/frontend_proxy.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/link/daemon_end.hpp"
#include "common/wire/local_socket.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

namespace pleat::link {

namespace {

/// Past this backlog the daemon's socket is not read, and so it ticks less and less often.
constexpr std::size_t backlog_for_daemon = std::size_t{32} << 20;
constexpr Nanos retry_interval = 500 * millisecond;

} // namespace

FrontendProxy::FrontendProxy(EventLoop& loop, const std::vector<std::string>& daemon_command, Nanos patience)
    : loop_(loop), signals_(loop, {SIGCHLD, SIGPIPE}, [this](int) { reap(); }),
      frontend_(
          loop, "the frontend", patience,
          {.received = [this](const link_message& message) { receive(message); },
           .broken = [this](const std::string&) { retry_timer_.at(now() + retry_interval, [this] { connect(); }); },
           .ended =
               [this](const std::string& reason) {
                   if (adoption_server_) adoption_server_->release_all(reason.empty() ? "the run is over" : reason);
                   loop_.stop();
               },
           .acknowledged = [this] { hold_daemon_if_behind(); }}),
      retry_timer_(loop) {
    raise_descriptor_limit();
    auto [near_end, far_end] = wire::socket_pair();
    HeldChild daemon(daemon_command, inheritance_, 0, [&end = far_end] {
        // If somebody has stopped it, it must still let go of the program.
        prctl(PR_SET_PDEATHSIG, SIGCONT);
        dup2(end.get(), STDIN_FILENO);
    });
    daemon.release();
    daemon_pid_ = daemon.pid();
    const auto relayed = [this](std::string_view bytes) {
        frontend_.send_bytes(LINK_DAEMON, bytes);
        hold_daemon_if_behind();
    };
    // Waiting here rather than on SIGCHLD puts the news after the daemon's last message.
    const auto closed = [this](const std::string&) {
        int status = 0;
        waitpid(daemon_pid_, &status, 0);
        const std::string how = describe_daemon_end(shell_status(status));
        frontend_.send({LINK_DAEMON_GONE, {.how = wire::text(how)}});
    };
    daemon_.emplace(loop, std::move(near_end), wire::Connection::Handlers{.closed = closed, .relayed = relayed});
}

void FrontendProxy::hold_daemon_if_behind() { daemon_->hold(frontend_.backlog() > backlog_for_daemon); }

void FrontendProxy::await_frontend(Descriptor listener) {
    relays_.emplace(loop_, std::move(listener), [this](Descriptor relay) {
        frontend_.connect(std::make_unique<wire::Transport>(std::move(relay)));
    });
}

void FrontendProxy::join(const Invitation& invitation, Descriptor adoption_socket) {
    invitation_ = invitation;
    identity_ = random_hex(16);
    adoption_server_.emplace(loop_, std::move(adoption_socket), daemon_pid_, [this](int pid) {
        frontend_.send({LINK_WAITING, {.waiting = pid}});
        // Not sooner: if the run cannot be reached, a rank must be there to hear why.
        if (!connector_) connect();
    });
}

void FrontendProxy::connect() {
    if (!invitation_) return;
    const auto done = [this](std::unique_ptr<wire::Transport> transport, const std::string& problem) {
        if (transport) {
            has_joined_ = true;
            frontend_.connect(std::move(transport));
        } else if (has_joined_) {
            retry_timer_.at(now() + retry_interval, [this] { connect(); });
        } else {
            frontend_.end("cannot join the run at " + problem);
        }
    };
    connector_.emplace(loop_, invitation_->endpoints, invitation_->secret, identity_, done);
}

void FrontendProxy::receive(const link_message& message) {
    const auto& body = message.link_message_u;
    switch (message.kind) {
    case LINK_BYTES: {
        const auto bytes = wire::items(body.bytes.bytes);
        return daemon_->send({bytes.begin(), bytes.end()});
    }
    case LINK_LAUNCH:
        // A host that joined by itself has agreed to be measured, not to run commands.
        if (program_ || invitation_) break;
        program_.emplace(loop_, frontend_, body.launch, inheritance_, daemon_pid_);
        return frontend_.send({LINK_WAITING, {.waiting = program_->pid()}});
    case LINK_RELEASE:
        if (adoption_server_) adoption_server_->release(body.release.pid, body.release.problem);
        if (program_) program_->release();
        return;
    case LINK_SIGNAL:
        if (program_) program_->signal(body.signal);
        return;
    case LINK_WRITTEN:
        if (program_) program_->written(body.written);
        return;
    default: break;
    }
    fail("the frontend sent a message out of turn");
}

void FrontendProxy::reap() {
    int status = 0;
    if (program_ && waitpid(program_->pid(), &status, WNOHANG) > 0) program_->exited(status);
}

} // namespace pleat::link
