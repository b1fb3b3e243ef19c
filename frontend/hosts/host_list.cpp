#include "frontend/hosts/host_list.hpp"

#include "common/text/text.hpp"
#include "frontend/report/json.hpp"
#include "frontend/report/presentation.hpp"

#include "frontend/report/presentation.hpp"
#include <cmath>
#include <nlohmann/json.hpp>

#include <fmt/core.h>

namespace pleat {

namespace {

constexpr double per_million = 1e6;

struct Entry {
    std::string name;
    std::string state;
    std::string problem;
    const DaemonLink* link = nullptr; ///< null: it was never reached
    double offset = 0;
    double uncertainty = 0;
    double drift = 0;
};

std::string state_of(const Hosts& hosts, const DaemonLink& link) {
    if (link.was_lost()) return "lost";
    if (!link.is_open()) return "finished";
    return hosts.is_late(link) ? "late" : "connected";
}

Entry describe(const Hosts& hosts, const RemoteHost& host) {
    if (!host.link()) return {host.name(), host.is_over() ? "unreachable" : "connecting", host.problem()};
    const HostClock& clock = host.clock();
    return {host.name(),
            host.link()->is_open() && !host.is_connected() ? "cut off" : state_of(hosts, *host.link()),
            host.link()->problem(),
            host.link(),
            to_seconds(clock.offset(now())),
            to_seconds(clock.uncertainty()),
            clock.drift() * per_million};
}

Json json(const Entry& entry) {
    Json host{{"name", entry.name}, {"state", entry.state}};
    if (!entry.problem.empty()) host["error"] = entry.problem;
    if (entry.link) {
        const auto rounded = [](double number, double parts) {
            return json_number(std::round(number * parts) / parts);
        };
        host["version"] = entry.link->description().release;
        host["architecture"] = entry.link->description().architecture;
        host["clock_offset"] = rounded(entry.offset, 1e6);
        host["clock_uncertainty"] = rounded(entry.uncertainty, 1e6);
        host["clock_drift_ppm"] = rounded(entry.drift, 10);
    }
    host.update(json_caches(entry.link ? entry.link->description().caches : CacheSystem()));
    return host;
}

std::string text(const std::vector<Entry>& entries) {
    Table table("llllr");
    table.add({"HOST", "STATE", "VERSION", "ARCHITECTURE", "CLOCK OFFSET"});
    std::map<std::string, std::vector<std::string>> by_caches;
    std::string problems;
    for (const Entry& entry : entries) {
        const std::string name = printable(entry.name);
        if (!entry.problem.empty()) problems += fmt::format("{}: {}\n", name, printable(entry.problem));
        if (!entry.link) {
            table.add({name, entry.state, "", "", ""});
            continue;
        }
        const DaemonLink::Description& host = entry.link->description();
        table.add({name, entry.state, printable(host.release), printable(host.architecture),
                   fmt::format("{:+.6f} s ± {:.6f}", entry.offset, entry.uncertainty)});
        by_caches[host.caches.summary()].push_back(name);
    }
    std::string result;
    for (const std::string& line : table.lines(0)) result += line + "\n";
    if (!by_caches.empty() || !problems.empty()) result += "\n";
    for (const auto& [caches, names] : by_caches) result += fmt::format("Caches of {}: {}\n", listed(names), caches);
    return result + problems;
}

} // namespace

std::string host_list(Hosts& hosts, Cluster& cluster, bool as_json) {
    std::set<const DaemonLink*> remote;
    for (const RemoteHost& host : cluster.members()) remote.insert(host.link());
    std::vector<Entry> entries;
    for (const DaemonLink& link : hosts.links())
        if (!remote.contains(&link)) entries.push_back({link.name(), state_of(hosts, link), link.problem(), &link});
    for (const RemoteHost& host : cluster.members()) entries.push_back(describe(hosts, host));
    if (!as_json) return text(entries);

    Json objects = Json::array();
    for (const Entry& entry : entries) objects.push_back(json(entry));
    return in_lines(objects) + "\n";
}

} // namespace pleat
