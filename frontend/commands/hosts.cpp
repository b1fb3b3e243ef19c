#include "common/error.hpp"
#include "frontend/commands/run_arguments.hpp"
#include "frontend/hosts/control.hpp"
#include "frontend/hosts/host_list.hpp"
#include "frontend/process/say.hpp"
#include "frontend/run/config.hpp"

namespace pleat {
namespace {

/// Starts a daemon on each host, or on this one if there is none, just long enough to hear what it says of itself.
int survey(const RunOptions& options, bool as_json) {
    EventLoop loop;
    Children children(loop);
    Store store(options.metrics, options.bins, options.bin_width);
    Hosts hosts(loop, store, {}, {[](const std::string&) {}, [] {}, [&] { loop.stop(); }});
    Cluster cluster(loop, children, hosts, options.cluster, nullptr);
    children.signalled = [](int signal, bool) {
        if (signal == SIGTSTP) return Children::suspend();
        if (signal != SIGWINCH) _exit(128 + signal);
    };

    int status = 0;
    std::size_t unanswered = std::max<std::size_t>(options.hosts.size(), 1);
    const auto count_answer = [&](const std::string& error) {
        if (!error.empty()) {
            say(error);
            status = own_failure;
        }
        --unanswered;
        loop.stop();
    };
    // A daemon describes its host before it answers anything.
    const auto question = [&](DaemonLink& link) {
        link.ask(
            [](unsigned token) {
                return to_daemon{TO_DAEMON_LIST_PROCEDURES, {.list_token = token}};
            },
            count_answer);
    };
    std::optional<LocalDaemon> local;
    if (options.hosts.empty()) question(local.emplace(loop, children, hosts, std::vector<std::string>{}).link());
    for (const std::string& destination : options.hosts) {
        RemoteHost& host = cluster.reach(destination);
        host.when_linked([&](const std::string& error) {
            if (error.empty())
                question(*host.link());
            else
                count_answer(error);
        });
    }
    while (unanswered > 0) loop.run();
    fmt::print("{}", host_list(hosts, cluster, as_json));

    for (RemoteHost& host : cluster.members()) host.dismiss();
    if (local) local->dismiss();
    while (!cluster.is_over() || (local && !local->has_exited())) loop.run();
    return status;
}

int execute(Arguments& arguments) {
    RunOptions options;
    std::string format = "text";
    std::string config;
    int run = 0;
    arguments.operands("HOST", "As for ssh (default: this host)", options.hosts);
    arguments.choice("--format", {"text", "json"}, "What to print (default text)", format);
    declare_run_option(arguments, "Show the hosts of this run in progress", run);
    arguments.option("--config", "FILE", "Show the hosts that this file names", config);
    declare_ssh_options(arguments, options.cluster);
    arguments.parse();

    if (run != 0) {
        if (!options.hosts.empty() || !config.empty()) fail("give either --run or hosts, not both");
        fmt::print("{}", ask_run(run, format == "json" ? CONTROL_HOSTS_AS_JSON : CONTROL_HOSTS_AS_TEXT));
        return 0;
    }
    if (!config.empty()) read_config(config, options);
    for (const RemoteProgram& program : options.remote_programs) options.hosts.push_back(program.host);
    for (const std::string& target : options.targets)
        if (const std::string host = Target::parse(target).host; !host.empty()) options.hosts.push_back(host);
    for (const std::string& host : options.hosts) check_host_name(host);
    return survey(options, format == "json");
}

} // namespace

extern const Command hosts_command{"hosts", "[OPTIONS] [HOST...]",
                                   "Show hosts' state, version, clock offset and caches",
                                   R"(
  pleat hosts
  pleat hosts node1 node2 --format json
  pleat hosts --run 4120)",
                                   execute};

} // namespace pleat
