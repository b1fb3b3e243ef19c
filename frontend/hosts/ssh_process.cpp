#include "frontend/hosts/ssh_process.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/text/text.hpp"
#include "common/wire/link_protocol.hpp"
#include "common/wire/local_socket.hpp"

#include <array>
#include <fcntl.h>
#include <netdb.h>
#include <sys/prctl.h>
#include <sys/socket.h>

namespace pleat {

namespace {

constexpr std::size_t longest_login_output = std::size_t{1} << 20;
constexpr std::size_t errors_kept = 400;
/// Unlike SIGKILL, it lets ssh turn the terminal's echo back on at a password prompt, and remove a control socket.
constexpr int ending_signal = SIGTERM;

/// At a terminal, ssh may be waiting for the user to type a password.
Nanos answer_timeout() { return (Descriptor(open("/dev/tty", O_RDONLY | O_CLOEXEC)) ? 60 : 10) * second; }

/// The login shell, which may be any, is asked only to start sh with quoted words.
std::string remote_command(const ClusterOptions& options, const std::vector<std::string>& arguments) {
    const std::string script =
        options.pleatd.empty() ? R"(test -x "$0" && exec "$0" "$@"; exec pleatd "$@")" : R"(exec "$0" "$@")";
    const std::string pleatd = options.pleatd.empty() ? installed_file("bin/pleatd") : options.pleatd;
    std::string command = fmt::format("sh -c {} {} --link", shell_quoted(script), shell_quoted(pleatd));
    for (const std::string& argument : arguments) command += " " + shell_quoted(argument);
    return command;
}

std::string on_one_line(std::string_view text) {
    std::string line(trimmed(text));
    std::erase(line, '\r');
    std::replace(line.begin(), line.end(), '\n', ' ');
    return printable(line);
}

/// ssh's status for any failure of its own.
constexpr int ssh_failure = 255;

/// A busy sshd hangs up, and ssh's words for that vary with its release and its log level. So each failure of ssh's
/// is worth another try, unless it names a cause that waiting does not mend. Logins that are refused again and again
/// would also get this host banned. A cause that is missing here only delays the error.
bool names_lasting_cause(const std::string& said) {
    for (const char* const cause : {"Permission denied", "authentication failures", "Host key verification failed",
                                    gai_strerror(EAI_NONAME), gai_strerror(EAI_AGAIN), strerrordesc_np(ECONNREFUSED),
                                    strerrordesc_np(EHOSTUNREACH), strerrordesc_np(ENETUNREACH)})
        if (said.find(cause) != std::string::npos) return true;
    return false;
}

SshProcess::Failure explain(int status, std::string_view errors) {
    if (status == link::daemon_gone_status) return {.reason = "its daemon is no longer running", .daemon_gone = true};
    const std::string said = on_one_line(errors);
    // The env that starts ssh here gives the same statuses as the shell there.
    if ((status == 126 || status == 127) && said.starts_with("env: ") && said.find("pleatd") == std::string::npos)
        return {fmt::format("cannot run ssh ({}); install it, or name it with --ssh", said)};
    if (status == 126 || status == 127)
        return {fmt::format("cannot start pleatd ({}); install pleat there, or name it with --pleatd", said)};
    return {.reason = said.empty() ? fmt::format("ssh ended with status {} before pleatd answered", status) : said,
            .is_transient = status == ssh_failure && !names_lasting_cause(said)};
}

} // namespace

SshProcess::SshProcess(EventLoop& loop, Children& children, const ClusterOptions& options,
                       const std::string& destination, const std::vector<std::string>& arguments, Handlers handlers)
    : handlers_(std::move(handlers)), deadline_(loop) {
    Descriptor its_socket, its_errors;
    std::tie(socket_, its_socket) = wire::socket_pair();
    std::tie(errors_, its_errors) = wire::socket_pair();
    const auto prepare = [&] {
        // It needs the terminal for passwords, but must outlast Ctrl-C to bring in the last data.
        for (const int number : {SIGINT, SIGQUIT, SIGHUP}) std::signal(number, SIG_IGN);
        std::signal(ending_signal, SIG_DFL);
        prctl(PR_SET_PDEATHSIG, ending_signal);
        dup2(its_socket.get(), STDIN_FILENO);
        dup2(its_socket.get(), STDOUT_FILENO);
        dup2(its_errors.get(), STDERR_FILENO);
    };
    const std::string script = fmt::format(R"(exec env {} "$@")", options.ssh);
    pid_ = children.start_helper({"/bin/sh", "-c", script, "sh", destination, remote_command(options, arguments)},
                                 prepare, [self = std::weak_ptr(self_)](int status) {
                                     if (const auto process = self.lock()) (*process)->exited(status);
                                 });

    socket_watch_.emplace(loop, socket_.get(), [this] { skip_login_output(); });
    errors_watch_.emplace(loop, errors_.get(), [this] { read_errors(); });
    const Nanos allowed = answer_timeout();
    deadline_.at(now() + allowed, [this, allowed] {
        const std::string said = on_one_line(last_errors_);
        give_up(
            {fmt::format("no answer from pleatd within {} s{}{}", allowed / second, said.empty() ? "" : ": ", said)});
    });
}

SshProcess::~SshProcess() {
    if (pid_ != 0) kill(pid_, ending_signal);
}

void SshProcess::skip_login_output() {
    std::array<char, 16384> chunk;
    // What follows the marker must stay in the socket.
    const ssize_t peeked = recv(socket_.get(), chunk.data(), chunk.size(), MSG_PEEK | MSG_DONTWAIT);
    if (peeked < 0 && errno == EAGAIN) return;
    if (peeked <= 0) return socket_watch_.reset();

    const std::size_t known = login_output_.size();
    login_output_.append(chunk.data(), static_cast<std::size_t>(peeked));
    const std::size_t mark = login_output_.find(link::start_marker, known - std::min(known, link::start_marker.size()));
    const std::size_t end = mark == std::string::npos ? login_output_.size() : mark + link::start_marker.size();
    recv(socket_.get(), chunk.data(), end - known, 0);
    if (mark == std::string::npos) {
        if (end > longest_login_output) give_up({"it sends endless output, and none of it from pleatd"});
        return;
    }
    std::string().swap(login_output_);
    socket_watch_.reset();
    deadline_.cancel();
    const Handlers handlers = std::exchange(handlers_, {});
    handlers.answered(std::move(socket_));
}

void SshProcess::read_errors() {
    std::array<char, 65536> chunk;
    const ssize_t size = recv(errors_.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (size == 0) errors_watch_.reset();
    if (size > 0) last_errors_.append(chunk.data(), static_cast<std::size_t>(size));
    last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), errors_kept));
}

void SshProcess::exited(int status) {
    pid_ = 0;
    read_errors();
    if (handlers_.failed) give_up(explain(status, last_errors_));
}

void SshProcess::give_up(const Failure& failure) {
    socket_watch_.reset();
    deadline_.cancel();
    const Handlers handlers = std::exchange(handlers_, {});
    handlers.failed(failure);
}

} // namespace pleat
