#include "frontend/run/first_requests.hpp"

namespace pleat {
namespace {

void request_defaults(Hosts& hosts) {
    const Path each{std::string(each_child)};
    for (const MetricId id : {metric::cpu, metric::sync_wait, metric::io_wait, metric::io_ops, metric::io_bytes,
                              metric::page_faults, metric::context_switches, metric::memory, metric::active_processes,
                              metric::active_threads, metric::observed_cost})
        for (const Focus& focus : {Focus{}, Focus{.machine = each}, Focus{.process = each}})
            hosts.request({id, focus}, true);
    for (const MetricId id : {metric::cpu, metric::cpu_inclusive})
        for (const Path& procedures : {each, Path{each[0], each[0]}})
            hosts.request({id, {.procedure = procedures}}, true);
}

void request_instructions(Hosts& hosts) {
    const std::string each(each_child);
    for (const Focus& focus : {Focus{}, Focus{.machine = {each}}, Focus{.process = {each}}, Focus{.procedure = {each}},
                               Focus{.procedure = {each, each}}})
        hosts.request({metric::instructions, focus}, true);
}

} // namespace

void make_first_requests(Hosts& hosts, const RunOptions& options) {
    for (const Selection& selection : options.histograms) hosts.request(selection, false);
    request_defaults(hosts);
    if (options.traces_instructions) request_instructions(hosts);
}

} // namespace pleat
