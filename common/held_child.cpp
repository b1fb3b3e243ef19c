#include "common/held_child.hpp"

#include "common/error.hpp"
#include "common/exit_status.hpp"
#include "common/text.hpp"

#include <climits>
#include <cstdio>
#include <cstring>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

namespace pleat {
namespace {

bool is_on_path(const char* name) {
    const char* const folders = std::getenv("PATH");
    for (std::string_view rest = folders ? folders : "/bin:/usr/bin";;) {
        const std::string_view folder = rest.substr(0, rest.find(':'));
        char path[PATH_MAX];
        std::snprintf(path, sizeof path, "%.*s%s%s", static_cast<int>(folder.size()), folder.data(),
                      folder.empty() ? "" : "/", name);
        if (access(path, F_OK) == 0) return true;
        if (folder.size() == rest.size()) return false;
        rest.remove_prefix(folder.size() + 1);
    }
}

} // namespace

void become(char* const* arguments, std::string_view prefix) {
    execvp(arguments[0], arguments);
    int cause = errno;
    // execvp also blames permission for a folder on the path that is closed to this user.
    if (cause == EACCES && !std::strchr(arguments[0], '/') && !is_on_path(arguments[0])) cause = ENOENT;
    const std::string_view reason = cause == ENOENT ? "command not found" : strerrordesc_np(cause);
    const auto part = [](std::string_view text) { return iovec{const_cast<char*>(text.data()), text.size()}; };
    const iovec line[] = {part(prefix), part(reason), part("\n")};
    std::ignore = writev(STDERR_FILENO, line, std::size(line));
    _exit(cause == ENOENT ? 127 : 126);
}

Inheritance::Inheritance() {
    getrlimit(RLIMIT_NOFILE, &descriptors_);
    sigemptyset(&ignored_);
    sigprocmask(SIG_SETMASK, nullptr, &blocked_);
    for (int number = 1; number < NSIG; ++number) {
        struct sigaction action {};
        if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) sigaddset(&ignored_, number);
    }
}

void Inheritance::restore() const {
    for (int number = 1; number < NSIG; ++number) std::signal(number, ignored(number) ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &blocked_, nullptr);
    setrlimit(RLIMIT_NOFILE, &descriptors_);
}

HeldChild::HeldChild(const std::vector<std::string>& command, const Inheritance& inheritance, int tracer,
                     const std::function<void()>& prepare) {
    std::vector<char*> arguments;
    for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);
    const std::string complaint = fmt::format("pleat: {}: ", printable(command.at(0)));

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_errno("cannot start {}", command[0]);
    gate_ = Descriptor(ends[0]);
    Descriptor inside(ends[1]);

    // The parent's handlers must never run in the child.
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_ = fork();
    char byte = 0;
    if (pid_ == 0) {
        close(gate_.get());
        inheritance.restore();
        // This fails, harmlessly, on a kernel without Yama.
        if (tracer != 0) prctl(PR_SET_PTRACER, tracer);
        if (prepare) prepare();
        if (write(inside.get(), &byte, 1) != 1 || read(inside.get(), &byte, 1) != 1) _exit(own_failure);
        become(arguments.data(), complaint);
    }
    sigprocmask(SIG_SETMASK, &before, nullptr);
    if (pid_ < 0) fail_errno("cannot start {}", command[0]);
    inside = Descriptor();
    std::ignore = TEMP_FAILURE_RETRY(read(gate_.get(), &byte, 1));
}

void HeldChild::release() {
    send(gate_.get(), "", 1, MSG_NOSIGNAL);
    gate_ = Descriptor();
}

int shell_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

} // namespace pleat
