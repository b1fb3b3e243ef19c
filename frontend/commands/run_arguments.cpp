#include "frontend/commands/run_arguments.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"
#include "frontend/hosts/cluster.hpp"
#include "frontend/report/presentation.hpp"
#include "frontend/run/config.hpp"
#include "frontend/store/selection_checks.hpp"
#include "frontend/visis/visi_server.hpp"

#include <climits>
#include <cmath>

namespace pleat {
namespace {

Nanos parse_seconds(const std::string& text, double least, double most) {
    return std::llround(parse_number(text, least, most) * second);
}

void spread_over_hosts(RunOptions& options) {
    if (options.hosts.empty()) return;
    const auto programs = std::exchange(options.programs, {});
    for (const auto& command : programs)
        for (const std::string& host : options.hosts) options.remote_programs.push_back({host, command});
    const auto targets = std::exchange(options.targets, {});
    for (const std::string& target : targets) {
        if (target.find(':') != std::string::npos)
            options.targets.push_back(target);
        else
            for (const std::string& host : options.hosts) options.targets.push_back(Target{host, target}.text());
    }
}

/// Nothing where hosts may join whose names are not known yet.
std::optional<std::set<std::string>> machines_of(const RunOptions& options) {
    if (options.agent || options.cluster.listen ||
        std::any_of(options.programs.begin(), options.programs.end(), mentions_pleat_exec))
        return std::nullopt;
    std::set<std::string> machines;
    const auto add = [&](const std::string& destination) {
        machines.insert(destination.empty() ? link::own_host_name() : destination.substr(destination.rfind('@') + 1));
    };
    if (!options.programs.empty()) add("");
    for (const RemoteProgram& program : options.remote_programs) add(program.host);
    for (const std::string& target : options.targets) add(Target::parse(target).host);
    return machines;
}

void check_machines(const RunOptions& options) {
    const auto machines = machines_of(options);
    if (!machines || machines->empty()) return;
    for (const Selection& selection : options.histograms) {
        const Path& named = selection.focus.machine;
        if (named.empty() || named[0] == each_child || machines->contains(named[0])) continue;
        const std::vector<std::string> names(machines->begin(), machines->end());
        fail("there is no Machine/{}: this run is on {}", named[0], shortened(listed(names), 200));
    }
}

} // namespace

void declare_ssh_options(Arguments& arguments, ClusterOptions& options) {
    arguments.option("--ssh", "COMMAND", "How to reach a host (default ssh)", [&options](const std::string& command) {
        if (trimmed(command).empty()) fail("name a command, such as 'ssh -p 2222'");
        options.ssh = command;
    });
    arguments.option("--pleatd", "PATH", "Where pleatd is on the other hosts", options.pleatd);
}

void declare_run_option(Arguments& arguments, const std::string& help, int& run) {
    arguments.option("--run", "PID", help, [&run](const std::string& text) { run = parse_integer(text, 1, INT_MAX); });
}

RunArguments::RunArguments(Arguments& arguments) {
    const auto count = [this](const std::string& function) {
        if (function.empty()) fail("name a function");
        wanted_.push_back({"procedure_calls", function});
    };
    arguments.option("--count", "FUNCTION", "Count its calls: a name, a linker name or a glob", count);
    arguments.option("--time", "FUNCTION", "Count its calls and time them", [this, count](const std::string& function) {
        count(function);
        wanted_.push_back({"wall_time", function});
    });
    arguments.option("--metric", "NAME[@FOCUS]", "Measure any metric, for any focus",
                     [this](const std::string& text) { wanted_.push_back({text}); });
    arguments.option("--visi", "NAME|SCRIPT", "Open this visi in place of the default",
                     [this](const std::string& visi) { options.visis.push_back(visi); });
    arguments.flag("--no-gui", "Open no window; scripts run without Tk", no_gui_);
    arguments.option("-o,--output", "FILE", "The recording (default PROGRAM.PID.pleat)", options.output);
    arguments.flag("--no-source", "Keep no source text or instructions in the recording", no_source_);
    arguments.option("--bins", "N", "Buckets in a histogram (default 1000)",
                     [this](const std::string& text) { options.bins = parse_integer(text, 2, VISI_MAX_BINS); });
    arguments.option("--bin-width", "SECONDS", "A bucket's width until the first fold (default 0.1)",
                     [this](const std::string& text) { options.bin_width = parse_seconds(text, 0.001, 3600); });
    arguments.option(
        "--sample-memory", "MB", "For the samples that are kept (default 64)",
        [this](const std::string& text) { options.sample_memory = std::llround(parse_number(text, 0.01, 1e5) * 1e6); });
    arguments.option("--duration", "SECONDS", "Stop after this long",
                     [this](const std::string& text) { options.duration = parse_seconds(text, 0, 1e9); });
    arguments.option("--cost-limit", "PERCENT", "The slowdown that probes may cause", [this](std::string text) {
        if (text.ends_with('%')) text.pop_back();
        options.cost_limit = {parse_number(text, 0.001, 10'000) / 100, true};
    });
    arguments.flag("--trust-sandbox", "Probe and sample under any seccomp filter, which may kill the process",
                   options.trusts_sandboxes);
    arguments.option("--host", "HOST", "Start or attach on this host, through ssh", [this](const std::string& host) {
        check_host_name(host);
        options.hosts.push_back(host);
    });
    declare_ssh_options(arguments, options.cluster);
    arguments.option("--listen", "ADDRESS:PORT", "Where hosts join through pleat exec; port 0 is any",
                     [this](const std::string& text) { options.cluster.listen = link::Endpoint::parse(text); });
    arguments.option("--patience", "SECONDS", "How long a host or an agent may be cut off (default 60)",
                     [this](const std::string& text) { options.cluster.patience = parse_seconds(text, 2, 1e6); });
    arguments.option("--prometheus", "ADDRESS:PORT", "Serve the histograms there as OpenMetrics",
                     [this](const std::string& text) { options.prometheus = link::Endpoint::parse(text); });
    arguments.option("--agent", "DEVICE|HOST:PORT", "The serial line to a 68020 agent", trace.agent);
    arguments.option("--task", "TASK", "The agent's task: a name, a process number or an address", trace.task);
    arguments.option("--symbols", "FILE", "A copy of that task's executable", trace.symbols);
    arguments.option("--baud", "N", "The line's speed (default 19200)",
                     [this](const std::string& text) { trace.baud = parse_integer(text, 300, 1'000'000); });
    arguments.flag("--consult", "Search for bottlenecks, and explain them", options.consultant.enabled);
    arguments.option("--feedback", "FILE", "Take the last run's advice from a file, and leave this run's",
                     options.feedback);
    arguments.option("--config", "FILE", "Read metrics, programs, histograms and visis from a file", config_);
}

RunOptions RunArguments::checked(const std::string& default_visi) {
    options.gui = !no_gui_;
    options.keeps_source = !no_source_;
    if (!options.agent && trace.agent.empty() != trace.task.empty()) fail("give --agent and --task together");
    if (!options.agent && !trace.agent.empty()) options.agent = trace;
    if (options.agent) options.agent->patience = static_cast<unsigned>(options.cluster.patience / second);
    options.traces_instructions |= options.agent.has_value();
    if (!config_.empty()) read_config(config_, options);
    spread_over_hosts(options);
    for (const std::string& target : options.targets) Target::parse(target);

    std::vector<Selection> named;
    for (const Wanted& wanted : wanted_) {
        try {
            Selection& selection = named.emplace_back(parse_early_selection(options.metrics, wanted.metric_and_focus));
            selection.function = wanted.function;
            check_measurable(options.metrics, selection, options.traces_instructions);
        } catch (const Error& error) {
            if (!wanted.function.empty()) throw;
            fail("--metric {}: {}", wanted.metric_and_focus, error.what());
        }
    }
    options.histograms.insert(options.histograms.begin(), named.begin(), named.end());
    std::set<Selection> seen;
    std::erase_if(options.histograms, [&](const Selection& selection) { return !seen.insert(selection).second; });
    check_machines(options);

    if (options.visis.empty() && !default_visi.empty() && options.gui && has_display())
        options.visis.push_back(default_visi);
    for (const std::string& visi : options.visis) visi_command_line(visi, options.gui);
    return std::move(options);
}

} // namespace pleat
