#pragma once

#include "common/descriptor.hpp"

#include <array>
#include <climits>
#include <csignal>
#include <functional>
#include <string>
#include <sys/resource.h>
#include <vector>

namespace pleat {

/// What a process would hand down to its children: the signals that it ignores and blocks, and its descriptor limit.
class Inheritance {
public:
    /// Notes them as they are now, so make one before changing any of them.
    Inheritance();
    /// For a forked child: puts them back, and every handled signal to its default.
    void restore() const;
    bool ignored(int signal) const { return sigismember(&ignored_, signal) == 1; }

private:
    sigset_t ignored_{};
    sigset_t blocked_{};
    rlimit descriptors_{};
};

/// A forked child that waits to call exec, so that a tracer can take hold of it first. If it is never released it
/// exits with 125. If exec fails it says why and exits with 126 or 127, as under a shell. Its parent reaps it.
class HeldChild {
public:
    /// `tracer` may trace it though it is no ancestor. Only descriptors without FD_CLOEXEC are inherited.
    /// `prepare` runs in the child, where only async-signal-safe calls may be made.
    HeldChild(const std::vector<std::string>& command, const Inheritance& inheritance, int tracer = 0,
              const std::function<void()>& prepare = {});

    int pid() const { return pid_; }
    void release();

private:
    int pid_ = 0;
    Descriptor gate_;
};

/// For exec. It points into `command`.
std::vector<char*> argument_vector(const std::vector<std::string>& command);

/// The file that a shell would try to run for a command's name, or an empty string. It allocates nothing, so a forked
/// child may call it.
std::array<char, PATH_MAX> find_program(const char* name);

/// Calls exec. If that fails, writes `prefix` and the reason, and exits with 126 or 127 as a shell would.
[[noreturn]] void become(char* const* arguments, std::string_view prefix);

/// What a shell makes of a status from waitpid: the exit code, or 128 plus the signal.
int shell_status(int wait_status);

} // namespace pleat
