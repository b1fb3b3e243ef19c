#include "frontend/visis/visi_server.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"
#include "common/wire/local_socket.hpp"
#include "frontend/process/say.hpp"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

namespace pleat {
namespace {

constexpr Nanos grace_time = 2 * second;

std::vector<std::string> stock_visis(const std::string& folder) {
    std::vector<std::string> names;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr)
        if (const std::string_view file = entry->d_name; file.ends_with(".tcl"))
            names.emplace_back(file.substr(0, file.rfind('.')));
    std::sort(names.begin(), names.end());
    return names;
}

bool is_compiled(const std::string& path) {
    char magic[SELFMAG] = {};
    const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file) fail_errno("cannot read the visi {}", path);
    return pread(file.get(), magic, SELFMAG, 0) == SELFMAG && std::string_view(magic, SELFMAG) == ELFMAG;
}

int peer_of(const Descriptor& socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer.pid;
}

/// The daemon's package has this command, but not tclVisi.
bool has_tcl_visi() { return access(installed_file("bin/tclVisi").c_str(), X_OK) == 0; }

} // namespace

bool has_display() {
    const char* const display = std::getenv("DISPLAY");
    return display && *display && has_tcl_visi();
}

std::vector<std::string> visi_command_line(const std::string& visi, bool gui) {
    if (!has_tcl_visi() && (access(visi.c_str(), X_OK) != 0 || !is_compiled(visi)))
        fail("the visi {} needs tclVisi, which is not installed here. It is in the pleat package", visi);
    const std::string folder = installed_file("share/pleat/visis");
    const std::vector<std::string> stock = stock_visis(folder);
    std::string script = visi.starts_with('/') || visi.starts_with('.') ? visi : "./" + visi;
    if (std::binary_search(stock.begin(), stock.end(), visi)) {
        script = fmt::format("{}/{}.tcl", folder, visi);
    } else if (struct stat status{}; stat(script.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) {
        const std::string hint = did_you_mean(visi, stock);
        fail("there is no visi or script \"{}\". {}", visi,
             hint.empty() ? "The stock visis are " + listed(stock) + "." : hint);
    } else if (is_compiled(script)) {
        return {script};
    }
    std::vector<std::string> command{installed_file("bin/tclVisi"), script};
    if (!gui) command.insert(command.begin() + 1, "--no-gui");
    return command;
}

VisiServer::VisiServer(EventLoop& event_loop, Children& children, Store& served, LiveRun* live_run, bool gui,
                       std::function<void()> on_change)
    : loop(event_loop), store(served), live(live_run), changed(std::move(on_change)), children_(children), gui_(gui),
      acceptor_(loop, wire::listen_locally(wire::visi_socket_name(getpid())), std::bind_front(&VisiServer::admit, this),
                [](const std::string& problem) { say("cannot take another visi: " + problem); }),
      grace_timer_(loop) {}

void VisiServer::open(const std::string& visi, VisiOpening opening) {
    if (started_.size() >= most_visis) fail("at most {} visis can be open at once", most_visis);
    const std::string run = std::to_string(getpid());
    const auto prepare = [&] {
        setenv(wire::run_variable, run.c_str(), 1);
        // Ctrl-C is for the program. The visi learns of it as the end of the run, with all the data.
        std::signal(SIGINT, SIG_IGN);
        std::signal(SIGQUIT, SIG_IGN);
    };
    const auto pid = std::make_shared<int>();
    *pid = children_.start_helper(visi_command_line(visi, gui_), prepare, [this, visi, pid](int status) {
        started_.erase(*pid);
        if (status != 0 && !hurried_) {
            say(fmt::format("the visi {} ended with status {}", visi, status));
            any_failed_ = true;
        }
        changed();
    });
    started_[*pid] = {visi, std::move(opening)};
}

void VisiServer::admit(Descriptor socket) {
    if (sessions_.size() >= most_visis) return;
    const auto started = started_.find(peer_of(socket));
    sessions_.push_back(std::make_shared<VisiSession>(
        *this, std::move(socket), started == started_.end() ? VisiOpening{store.named()} : started->second.opening));
}

void VisiServer::drop(const VisiSession& session, const std::string& reason) {
    if (!reason.empty()) say("dropped a visi: " + reason);
    std::erase_if(sessions_, [&](const auto& one) { return one.get() == &session; });
    changed();
}

void VisiServer::close_when_done() {
    grace_timer_.at(now() + grace_time, [this] {
        grace_over_ = true;
        std::vector<std::string> names;
        for (const auto& [pid, visi] : started_) {
            names.push_back(visi.name);
            if (hurried_) kill(pid, SIGKILL);
        }
        if (!names.empty() && !hurried_ && live)
            say(fmt::format("waiting for {} to close; Ctrl-C ends it", listed(names)));
        changed();
    });
}

void VisiServer::hurry() {
    hurried_ = true;
    if (!grace_over_) return;
    for (const auto& [pid, visi] : started_) kill(pid, SIGTERM);
    close_when_done();
}

bool VisiServer::is_done() const {
    const auto served = [](const auto& session) { return session->has_everything(); };
    return started_.empty() && (grace_over_ || std::all_of(sessions_.begin(), sessions_.end(), served));
}

} // namespace pleat
