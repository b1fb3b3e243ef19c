#include "common/held_child.hpp"

#include "common/error.hpp"
#include "common/exit_status.hpp"
#include "common/text/text.hpp"

#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

namespace pleat {
namespace {

/// As a shell tells a script from a binary.
bool is_text(const char* file) {
    char start[128];
    const Descriptor opened(open(file, O_RDONLY | O_CLOEXEC));
    const ssize_t size = read(opened.get(), start, sizeof start);
    return size >= 0 && !std::memchr(start, 0, size);
}

std::string_view why_not_run(const char* file, int cause) {
    if (cause == ENOEXEC) return "not a program for this processor. To run one for the 68020, use pleat trace";
    if (cause != ENOENT) return strerrordesc_np(cause);
    return access(file, F_OK) == 0 ? "its interpreter or dynamic loader was not found" : "command not found";
}

} // namespace

std::vector<char*> argument_vector(const std::vector<std::string>& command) {
    std::vector<char*> arguments;
    for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);
    return arguments;
}

std::array<char, PATH_MAX> find_program(const char* name) {
    std::array<char, PATH_MAX> path{}, not_executable{};
    if (std::strchr(name, '/')) {
        std::snprintf(path.data(), path.size(), "%s", name);
        return path;
    }
    const char* const folders = std::getenv("PATH");
    for (std::string_view rest = folders ? folders : "/bin:/usr/bin";;) {
        const std::size_t length = std::min(rest.find(':'), rest.size());
        const std::string_view folder = length == 0 ? "." : rest.substr(0, length);
        std::snprintf(path.data(), path.size(), "%.*s/%s", static_cast<int>(folder.size()), folder.data(), name);
        if (struct stat status{}; stat(path.data(), &status) == 0 && S_ISREG(status.st_mode)) {
            if (access(path.data(), X_OK) == 0) return path;
            not_executable = path;
        }
        if (length == rest.size()) return not_executable;
        rest.remove_prefix(length + 1);
    }
}

void become(char* const* arguments, std::string_view prefix) {
    const auto file = find_program(arguments[0]);
    execv(file.data(), arguments);
    int cause = errno;
    // This has the shell run a script that names no interpreter, and would hand it a foreign binary too.
    if (cause == ENOEXEC && is_text(file.data()) && execvp(file.data(), arguments) != 0) cause = errno;
    const std::string_view reason = why_not_run(file.data(), cause);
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
    const std::vector<char*> arguments = argument_vector(command);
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
