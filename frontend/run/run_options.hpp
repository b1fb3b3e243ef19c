#pragma once

#include "common/model/source.hpp"
#include "frontend/consultant/settings.hpp"
#include "frontend/hosts/cluster_options.hpp"
#include "frontend/store/store.hpp"

namespace pleat {

struct RemoteProgram {
    std::string host;
    std::vector<std::string> command;
};

/// What the user has asked of a run, on the command line and in --config. The names in it have been checked.
struct RunOptions {
    MetricCatalog metrics;
    std::vector<Selection> histograms;
    std::vector<std::vector<std::string>> programs; ///< to start
    std::vector<std::string> targets;               ///< to attach to
    std::vector<RemoteProgram> remote_programs;
    /// From --host and host sections. Once checked, they have been applied to the programs and targets.
    std::vector<std::string> hosts;
    ClusterOptions cluster;
    std::optional<link::Endpoint> prometheus;
    std::vector<std::string> visis;
    bool gui = true;
    std::string output; ///< empty: named after the program
    int bins = 1000;
    Nanos bin_width = 100 * millisecond;
    std::size_t sample_memory = KeptSamples::usual_budget;
    Nanos duration = forever;
    CostLimit cost_limit;
    ConsultantSettings consultant;
    std::string feedback; ///< the file, if any
    bool trusts_sandboxes = false;
    bool attaches_descendants = true; ///< those that the targets already have
    bool awaits_descendants = false;  ///< that outlive the programs
    bool keeps_source = true;
    bool summarises = true;
    bool traces_instructions = false;
    std::optional<TraceSettings> agent; ///< a program on another processor, which joins the run
    std::vector<std::string> daemon_arguments;

    bool starts_programs() const { return !programs.empty() || !remote_programs.empty(); }
};

} // namespace pleat
