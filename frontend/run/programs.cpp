#include "frontend/run/programs.hpp"

#include "common/text/text.hpp"
#include "frontend/process/say.hpp"
#include "frontend/report/presentation.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

namespace pleat {
namespace {

/// Time for each daemon to report the processes that a program has left behind.
constexpr Nanos descendants_delay = second;

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// Empty if no process is wanted.
std::string process_names(const Resources& resources, const std::function<bool(const Node&)>& wanted) {
    std::vector<std::string> names;
    for (const auto& [name, id] : resources[root::process].children)
        if (wanted(resources[id])) names.emplace_back(name);
    return shortened(listed(names), 500);
}

/// Puts /dev/null in the place of a pipe or socket. Returns whether it did.
bool release_pipe(int standard) {
    struct stat status {};
    if (fstat(standard, &status) != 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) return false;
    const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    return nothing && dup2(nothing.get(), standard) == standard;
}

} // namespace

Programs::Programs(EventLoop& loop, Children& children, Hosts& hosts, DaemonPool& daemons, Autosave& recording,
                   const RunOptions& options, std::function<void(int)> note_status)
    : children_(children), hosts_(hosts), daemons_(daemons), recording_(recording), options_(options),
      note_status_(std::move(note_status)), missing_ranks_(loop, hosts), descendants_timer_(loop),
      awaits_descendants_(options.awaits_descendants && options.starts_programs()) {}

void Programs::start_all(const std::function<void(const std::string&)>& failed) {
    for (const auto& command : options_.programs)
        start(command, [failed](const std::string& error) {
            if (!error.empty()) failed(error);
        });
    release_pipes();
    for (const auto& [host, command] : options_.remote_programs) {
        recording_.open(base_name(command[0]), getpid());
        daemons_.cluster().reach(host, true).launch(command);
    }
}

/// While pleat has a copy of a pipe, the other end cannot tell that the programs have closed theirs.
void Programs::release_pipes() {
    // Visis share both, and may start more programs.
    const bool inspects = options_.agent || !options_.daemon_arguments.empty();
    if (options_.programs.empty() || !options_.visis.empty() || inspects) return;
    release_pipe(STDIN_FILENO);
    if (options_.remote_programs.empty()) released_output_ = release_pipe(STDOUT_FILENO);
}

void Programs::start(const std::vector<std::string>& command, DaemonLink::Done done) {
    if (closed_) return done("the run is over");
    // A visi that has joined since asks for this program, whose output must not be lost.
    if (released_output_) {
        released_output_ = false;
        say("programs that are added to this run write their output to standard error");
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    LocalDaemon& daemon = daemons_.local();
    const auto pid = std::make_shared<int>();
    if (const auto invitation = daemons_.cluster().invite(command, daemon)) invitation->put_in_environment();
    HeldChild child = children_.hold_program(command, daemon.pid(), [this, pid](int status) {
        local_pids_.erase(*pid);
        program_ended(status);
    });
    link::Invitation::clear_environment();
    *pid = child.pid();
    local_pids_.insert(*pid);
    missing_ranks_.note_program(base_name(command[0]));
    recording_.open(base_name(command[0]), *pid);

    const auto held = before_exec_.insert(before_exec_.end(), std::move(child));
    daemon.link().adopt(*pid, [this, held, done = std::move(done)](const std::string& error) {
        if (error.empty() && !closed_) held->release();
        before_exec_.erase(held);
        done(error);
    });
}

void Programs::signal_local(int signal) const {
    for (const int pid : local_pids_) kill(pid, signal);
}

void Programs::signal_remote(int signal) {
    for (RemoteHost& host : daemons_.cluster().members()) host.signal_program(signal);
}

bool Programs::any_running() const { return !local_pids_.empty() || daemons_.cluster().any(&RemoteHost::has_program); }

void Programs::program_ended(int status) {
    note_status_(status);
    // What a program leaves behind is its work only if it ran and was not killed.
    if (status >= own_failure) awaits_descendants_ = false;
    if (awaits_descendants_) descendants_timer_.at(now() + descendants_delay, [this] { report_descendants(); });
    hosts_.events.changed();
}

void Programs::report_descendants() {
    if (closed_) return;
    if (any_running()) return descendants_timer_.at(now() + descendants_delay, [this] { report_descendants(); });
    const std::set<NodeId> busy = daemons_.busy_hosts();
    const std::string names = process_names(hosts_.store.resources, [&](const Node& process) {
        return process.life.end == forever && busy.contains(process.host);
    });
    if (names.empty()) awaits_descendants_ = false;
    if (awaits_descendants_)
        say(fmt::format("the command has ended, and the run goes on with {}. Ctrl-C detaches; --end-with-command "
                        "does not wait",
                        names));
    hosts_.events.changed();
}

void Programs::report_survivors(Nanos since) const {
    const std::string names = process_names(hosts_.store.resources, [&](const Node& process) {
        return process.state == WIRE_DETACHED && process.life.end >= since;
    });
    if (!names.empty()) hosts_.events.notice("still running, and no longer measured: " + names);
}

} // namespace pleat
