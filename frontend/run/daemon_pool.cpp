#include "frontend/run/daemon_pool.hpp"

#include "common/error.hpp"
#include "frontend/hosts/host_list.hpp"

namespace pleat {

DaemonPool::DaemonPool(EventLoop& loop, Children& children, Hosts& hosts, const RunOptions& options,
                       std::function<void(int)> program_ended)
    : loop_(loop), children_(children), hosts_(hosts), options_(options),
      cluster_(loop, children, hosts, options.cluster, std::move(program_ended)),
      control_(loop, std::bind_front(&DaemonPool::serve, this)) {
    if (options.trusts_sandboxes) hosts.on_link([](DaemonLink& link) { link.send({TO_DAEMON_TRUST_SANDBOXES, {}}); });
}

LocalDaemon& DaemonPool::local() {
    if (!local_) local_.emplace(loop_, children_, hosts_, options_.daemon_arguments);
    return *local_;
}

void DaemonPool::attach(const std::string& target, bool with_descendants, DaemonLink::Done done) {
    if (closed_) return done("the run is over");
    Target parsed;
    try {
        parsed = Target::parse(target);
    } catch (const Error& error) {
        return done(error.what());
    }
    if (parsed.host.empty())
        local().link().attach(parsed.process, with_descendants, std::move(done));
    else
        cluster_.reach(parsed.host).attach(parsed.process, with_descendants, std::move(done));
}

void DaemonPool::serve(control_kind kind, const std::string& target, const ControlServer::Reply& reply) {
    if (kind == CONTROL_ATTACH || kind == CONTROL_ATTACH_ALONE)
        attach(target, kind == CONTROL_ATTACH, [reply](const std::string& error) { reply(error, ""); });
    else
        reply("", host_list(hosts_, cluster_, kind == CONTROL_HOSTS_AS_JSON));
}

void DaemonPool::interrupt() {
    if (local_) local_->wake();
    cluster_.interrupt();
}

void DaemonPool::close() {
    closed_ = true;
    if (local_) local_->wake();
    cluster_.close();
}

void DaemonPool::dismiss() {
    if (local_) local_->dismiss();
    for (RemoteHost& host : cluster_.members()) host.dismiss();
}

bool DaemonPool::has_targets() const {
    return cluster_.any(&RemoteHost::is_awaited) || std::ranges::any_of(hosts_.links(), &DaemonLink::is_attached);
}

std::set<NodeId> DaemonPool::busy_hosts() {
    std::vector<const DaemonLink*> links{local_ ? &local_->link() : nullptr};
    for (const RemoteHost& host : cluster_.members()) links.push_back(host.link());
    std::set<NodeId> nodes;
    for (const DaemonLink* link : links)
        if (link && link->is_open() && !link->is_idle()) nodes.insert(link->node());
    return nodes;
}

bool DaemonPool::have_exited() {
    return (!local_ || local_->has_exited() || local_->link().was_lost()) && cluster_.is_over();
}

} // namespace pleat
