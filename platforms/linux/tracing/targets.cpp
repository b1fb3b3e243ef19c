#include "platforms/linux/tracing/targets.hpp"

#include "common/error.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"
#include "platforms/linux/tracing/process.hpp"

#include <charconv>
#include <linux/kcmp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr std::size_t longest_kernel_name = 15;

std::string base_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

/// The words of the command line, or what the program has written over them.
std::vector<std::string> command_words(int pid, std::size_t most) {
    const std::string line = proc_text(pid, "cmdline");
    std::vector<std::string> words;
    for (std::size_t at = 0; at < line.size() && words.size() < most; at += words.back().size() + 1)
        words.push_back(line.substr(at, line.find_first_of(std::string_view("\0 ", 2), at) - at));
    return words;
}

/// The real user id in a status file.
uid_t owner(const std::string& status) { return static_cast<uid_t>(std::atol(status_field(status, "Uid").c_str())); }

std::string user_name(uid_t user) {
    const passwd* const entry = getpwuid(user);
    return entry ? entry->pw_name : std::to_string(user);
}

std::vector<int> all_processes() {
    std::vector<int> ids = numbered_entries("/proc");
    std::erase_if(ids, [](int id) { return id == getpid() || id == getppid(); });
    return ids;
}

std::string nearest_ids(int wanted) {
    std::vector<int> ids = all_processes();
    std::erase_if(ids,
                  [](int id) { return owner(proc_text(id, "status")) != getuid() || command_words(id, 1).empty(); });
    std::ranges::sort(ids, {}, [&](int id) { return std::abs(id - wanted); });
    std::vector<std::string> names;
    for (const int id : std::span(ids).first(std::min<std::size_t>(ids.size(), 3)))
        names.push_back(fmt::format("{} ({})", id, process_name(id)));
    return names.empty() ? "" : fmt::format(" Did you mean {}?", listed(names, "or"));
}

} // namespace

int number_in(std::string_view text) {
    int number = 0;
    const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
    return problem == std::errc() && end == text.end() ? number : -1;
}

std::vector<int> find_processes(const std::string& target) {
    if (const int id = number_in(target); id >= 0) {
        const int pid = number_in(status_field(proc_text(id, "status"), "Tgid"));
        if (pid <= 0) fail("there is no process {}.{}", id, nearest_ids(id));
        return {pid};
    }
    const std::string wanted = base_name(target);
    std::vector<int> own, foreign;
    std::vector<std::string> names;
    for (const int pid : all_processes()) {
        const auto words = command_words(pid, 1);
        if (words.empty()) continue; // a zombie, or one of the kernel's
        names.push_back(process_name(pid));
        if (names.back() == wanted || base_name(words[0]) == wanted)
            (getuid() == 0 || owner(proc_text(pid, "status")) == getuid() ? own : foreign).push_back(pid);
    }
    if (own.empty() && foreign.empty())
        fail("{}", trimmed(fmt::format("no process is named {}. {}", target, did_you_mean(wanted, names))));
    return own.empty() ? foreign : own;
}

std::string thread_name(int tid) {
    const std::string name = proc_text(tid, "comm");
    return name.size() < 2 ? "unnamed" : name.substr(0, name.size() - 1);
}

std::string process_name(int pid) {
    std::string name = thread_name(pid);
    if (name.size() < longest_kernel_name) return name;
    for (const std::string& word : command_words(pid, 2)) // the second for a script
        if (base_name(word).starts_with(name)) return base_name(word);
    return name;
}

std::optional<std::string_view> variable_in(std::string_view environment, std::string_view name) {
    while (!environment.empty()) {
        const std::string_view entry = environment.substr(0, environment.find('\0'));
        if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) return entry.substr(name.size() + 1);
        environment.remove_prefix(std::min(entry.size() + 1, environment.size()));
    }
    return std::nullopt;
}

bool runs_in_parents_memory(int pid) {
    return syscall(SYS_kcmp, pid, number_in(status_field(proc_text(pid, "status"), "PPid")), KCMP_VM, 0, 0) == 0;
}

void explain_refusal(int pid, int cause) {
    const std::string status = proc_text(pid, "status");
    if (status.empty() || status_field(status, "State").starts_with('Z')) fail("process {} has ended", pid);
    // One that waits to call exec is still a copy of pleat.
    const std::string lead =
        number_in(status_field(status, "PPid")) == getppid() && process_name(pid) == process_name(getppid())
            ? "cannot trace the program"
            : fmt::format("cannot attach to {} ({})", process_name(pid), pid);
    if (const int tracer = number_in(status_field(status, "TracerPid")); tracer > 0)
        fail("{}: it is already traced by {} ({}). Detach that first; to look at another pleat's run, use `pleat visi`",
             lead, process_name(tracer), tracer);
    if (const uid_t user = owner(status); user != getuid() && getuid() != 0)
        fail("{}: its owner is {}, and you are {}. Run pleat as {}", lead, user_name(user), user_name(getuid()),
             user_name(user));
    if (struct stat file{}; stat(fmt::format("/proc/{}/mem", pid).c_str(), &file) == 0 && file.st_uid != owner(status))
        fail("{}: it has changed its privileges or forbidden tracing. Run pleat as root, or start the program with "
             "`pleat run`",
             lead);
    constexpr const char* remedies[] = {
        "Start the program with `pleat run`, or have root run `sysctl kernel.yama.ptrace_scope=0`",
        "Run pleat as root, or have root run `sysctl kernel.yama.ptrace_scope=0`",
        "Nothing can be traced until the host is restarted with a lower setting"};
    if (const int scope = number_in(trimmed(proc_text("sys/kernel/yama/ptrace_scope")));
        scope > 0 && scope <= std::ssize(remedies))
        fail("{}: kernel.yama.ptrace_scope is {}. {}", lead, scope, remedies[scope - 1]);
    fail("{}: {}. In a container, allow the ptrace system call or add the SYS_PTRACE capability", lead,
         std::strerror(cause));
}

} // namespace pleat
