#include "frontend/process/children.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/log.hpp"
#include "common/text/text.hpp"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

namespace pleat {
namespace {

constexpr Nanos zombie_time = 500 * millisecond;

/// Unlike a handler, a signalfd says who sent the signal.
Descriptor take_over_signals(const Inheritance& inherited) {
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGCHLD, SIG_DFL);
    sigset_t taken;
    sigemptyset(&taken);
    for (const int number : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH})
        sigaddset(&taken, number);
    if (!inherited.ignored(SIGHUP)) sigaddset(&taken, SIGHUP);
    sigprocmask(SIG_BLOCK, &taken, nullptr);
    Descriptor signals(signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC));
    if (!signals) fail_errno("cannot watch for signals");
    return signals;
}

} // namespace

Children::Children(EventLoop& loop)
    : signals_(take_over_signals(inherited_)), watch_(loop, signals_.get(), [this] { take_signals(); }),
      reap_timer_(loop) {
    raise_descriptor_limit();
}

HeldChild Children::hold_program(const std::vector<std::string>& command, int tracer, Ended ended) {
    HeldChild child(command, inherited_, tracer);
    programs_.insert(child.pid());
    PLEAT_LOG("process {} waits to become {}", child.pid(), command[0]);
    running_[child.pid()] = std::move(ended);
    return child;
}

int Children::start_helper(const std::vector<std::string>& command, const std::function<void()>& prepare, Ended ended) {
    HeldChild child(command, inherited_, 0, [&] {
        close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
        for (const int reserved : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) fcntl(reserved, F_SETFD, 0);
        prepare();
    });
    PLEAT_LOG("started process {}: {}", child.pid(), joined(command, " "));
    running_[child.pid()] = std::move(ended);
    child.release();
    return child.pid();
}

void Children::take_signals() {
    signalfd_siginfo info{};
    while (read(signals_.get(), &info, sizeof info) == sizeof info) {
        const auto number = static_cast<int>(info.ssi_signo);
        // A hang-up goes to the session's leader alone.
        const bool to_group = info.ssi_code == SI_KERNEL && !(number == SIGHUP && getsid(0) == getpid());
        if (number != SIGCHLD) PLEAT_LOG("got SIG{} from process {}", sigabbrev_np(number), info.ssi_pid);
        if (number == SIGCHLD)
            reap();
        else
            signalled(number, to_group);
    }
}

void Children::reap() {
    std::vector<int> pids;
    for (const auto& [pid, ended] : running_) pids.push_back(pid);
    for (const int pid : pids) {
        const bool is_program = programs_.contains(pid);
        siginfo_t end{};
        waitid(P_PID, static_cast<id_t>(pid), &end, WEXITED | WNOHANG | (is_program ? WNOWAIT : 0));
        if (end.si_pid == 0) continue;
        const int status = shell_status(end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0) : end.si_status);
        PLEAT_LOG("process {} has ended with status {}", pid, status);
        if (is_program) reap_timer_.at(now() + zombie_time, [this] { reap_programs(); });
        const auto child = running_.extract(pid);
        child.mapped()(status);
    }
}

void Children::reap_programs() {
    std::erase_if(programs_, [&](int pid) { return !running_.contains(pid) && waitpid(pid, nullptr, WNOHANG) != 0; });
}

void Children::suspend() {
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, nullptr);
    sigprocmask(SIG_BLOCK, &stop, nullptr);
}

} // namespace pleat
