#include "frontend/hosts/cluster.hpp"

#include "common/error.hpp"
#include "common/log.hpp"
#include "common/text/text.hpp"
#include "common/wire/local_socket.hpp"

namespace pleat {

namespace {

constexpr std::size_t longest_host_name = 255;
constexpr std::size_t most_logins_at_once = 64;
constexpr Nanos reconnect_interval = second;
constexpr int most_times_busy = 8;
constexpr std::size_t most_refusals_told = 20;
constexpr std::size_t secret_size = 32;

} // namespace

bool mentions_pleat_exec(const std::vector<std::string>& command) {
    std::string line = joined(command, " ");
    std::erase_if(line, [](char letter) { return letter == '"' || letter == '\''; });
    return line.find("pleat exec") != std::string::npos;
}

void check_host_name(const std::string& destination) {
    if (destination.empty() || destination.back() == '@' || destination.size() > longest_host_name ||
        destination[0] == '-' || printable(destination) != destination)
        fail("\"{}\" is not a host's name; give HOST or USER@HOST as you would to ssh", printable(destination));
}

Target Target::parse(const std::string& text) {
    const std::size_t bracket = text.find('[') < text.find(':') ? text.find("]:") : std::string::npos;
    const std::size_t colon = bracket == std::string::npos ? text.find(':') : bracket + 1;
    if (colon == std::string::npos) return {"", text};
    Target target{text.substr(0, colon), text.substr(colon + 1)};
    if (bracket != std::string::npos) std::erase_if(target.host, [](char c) { return c == '[' || c == ']'; });
    if (colon > 0) check_host_name(target.host);
    if (target.process.empty()) fail("\"{0}\" names no process; give {0}PID or {0}NAME", text);
    return target;
}

std::string Target::text() const { return link::Endpoint{host, process}.text(); }

Cluster::Cluster(EventLoop& loop, Children& children, Hosts& hosts, ClusterOptions options,
                 std::function<void(int)> note_status)
    : children_(children), options_(std::move(options)), output_(loop),
      context_{loop, hosts, output_, options_.patience, std::move(note_status)} {}

bool Cluster::any(bool (RemoteHost::*holds)() const) const {
    return std::any_of(members_.begin(), members_.end(), std::mem_fn(holds));
}

bool Cluster::is_over() const {
    return std::all_of(members_.begin(), members_.end(), std::mem_fn(&RemoteHost::is_over));
}

void Cluster::close() {
    closed_ = true;
    for (RemoteHost& host : members_)
        if (!host.link()) host.dismiss();
}

void Cluster::interrupt() {
    for (RemoteHost& host : members_)
        if (!host.link() || (interrupted_ && !host.is_connected())) host.drop("interrupted");
    interrupted_ = true;
}

RemoteHost& Cluster::reach(const std::string& destination, bool for_program) {
    if (!for_program)
        for (const SshRoute& route : routes_)
            if (route.destination == destination && !route.host->is_over()) return *route.host;
    SshRoute& route = routes_.emplace_back(context_.loop, destination);
    route.host = &members_.emplace_back(context_, destination.substr(destination.rfind('@') + 1),
                                        [this, &route] { connect_later(route, reconnect_interval); });
    connect_later(route, 0);
    return *route.host;
}

void Cluster::connect_later(SshRoute& route, Nanos interval) {
    route.ssh.reset();
    route.timer.at(route.last_attempt + interval, [this, &route] {
        queued_.push_back(&route);
        start_queued();
    });
}

void Cluster::start_queued() {
    while (connecting_ < most_logins_at_once && !queued_.empty()) {
        SshRoute& route = *queued_.front();
        queued_.pop_front();
        try {
            if (!route.host->is_over()) start_ssh(route);
        } catch (const Error& error) {
            ssh_failed(route, {error.what()});
        }
    }
}

void Cluster::start_ssh(SshRoute& route) {
    using Words = std::vector<std::string>;
    const Words arguments = route.has_answered
                                ? Words{"resume", route.proxy}
                                : Words{"start", route.proxy, std::to_string(options_.patience), route.host->name()};
    const auto answered = [this, &route](Descriptor socket) {
        --connecting_;
        route.has_answered = true;
        // While logins succeed, the others may only be waiting their turn at the same server.
        for (SshRoute& other : routes_) other.times_busy = 0;
        route.host->connect(std::make_unique<wire::Transport>(std::move(socket)));
        start_queued();
    };
    const auto failed = [this, &route](const SshProcess::Failure& failure) {
        --connecting_;
        ssh_failed(route, failure);
        start_queued();
    };
    route.last_attempt = now();
    route.ssh.emplace(context_.loop, children_, options_, route.destination, arguments,
                      SshProcess::Handlers{answered, failed});
    ++connecting_;
}

void Cluster::ssh_failed(SshRoute& route, const SshProcess::Failure& failure) {
    PLEAT_LOG("the call to {} failed: {}", route.destination, failure.reason);
    if (failure.is_transient && route.times_busy < most_times_busy) {
        ++route.times_busy;
        return connect_later(route, route.times_busy * reconnect_interval / 4);
    }
    if (route.has_answered && !failure.daemon_gone) return connect_later(route, reconnect_interval);
    route.ssh.reset();
    route.host->drop(failure.reason);
}

std::optional<link::Invitation> Cluster::invite(const std::vector<std::string>& command, LocalDaemon& local) {
    if (!options_.listen && !mentions_pleat_exec(command)) return std::nullopt;
    if (!invitation_) listen(local);
    return invitation_;
}

void Cluster::listen(LocalDaemon& local) {
    auto [socket, bound] = link::listen_at(context_.loop, options_.listen.value_or(link::Endpoint{"", "0"}));
    link::Invitation invitation{link::random_hex(8), link::random_hex(secret_size), options_.patience, {}};
    const bool everywhere = bound.address == "::" || bound.address == "0.0.0.0";
    for (const std::string& address : everywhere ? link::own_addresses() : std::vector{bound.address})
        invitation.endpoints.push_back({address, bound.port});

    const auto refused = [this](const std::string& address, const std::string& reason) {
        if (closed_ || refused_.size() == most_refusals_told || refused_.contains(address)) return;
        refused_.insert(address);
        context_.hosts.events.notice(fmt::format("refused a connection from {}: {}", address, reason));
    };
    listener_.emplace(context_.loop, std::move(socket), invitation.secret,
                      link::TlsListener::Handlers{std::bind_front(&Cluster::admit, this), refused});
    // Ranks that a batch system starts on this very host go to the daemon that is here already.
    adoption_server_.emplace(
        context_.loop, wire::listen_locally(invitation.adoption_socket_name()), local.pid(), [this, &local](int pid) {
            local.link().adopt(pid, [this, pid](const std::string& error) { adoption_server_->release(pid, error); });
        });
    PLEAT_LOG("the run {} listens at {}", invitation.run, bound.text());
    invitation_ = std::move(invitation);
}

void Cluster::admit(const link::TlsListener::Client& client, std::unique_ptr<wire::Transport> transport) {
    if (!joined_.contains(client.identity)) {
        if (closed_) return link::Session::turn_away(*transport);
        RemoteHost& host = members_.emplace_back(context_, client.address, nullptr);
        host.expected = true;
        joined_[client.identity] = &host;
    }
    joined_[client.identity]->connect(std::move(transport));
}

} // namespace pleat
