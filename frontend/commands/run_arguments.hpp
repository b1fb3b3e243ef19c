#pragma once

#include "frontend/commands/command.hpp"
#include "frontend/run/run_options.hpp"

namespace pleat {

/// --ssh and --pleatd.
void declare_ssh_options(Arguments& arguments, ClusterOptions& options);
/// --run, which names a run in progress by its pleat's process id.
void declare_run_option(Arguments& arguments, const std::string& help, int& run);

/// The options that every measuring command takes.
class RunArguments {
public:
    /// Declares them.
    explicit RunArguments(Arguments& arguments);

    /// A command puts its own wishes here before it calls checked().
    RunOptions options;
    TraceSettings trace;

    /// After parsing: reads --config, and checks every name. The default visi is for a display, if none was named.
    RunOptions checked(const std::string& default_visi = "workbench");

private:
    /// Metrics are looked up once --config has defined the user's own.
    struct Wanted {
        std::string metric_and_focus;
        std::string function;
    };

    std::vector<Wanted> wanted_;
    std::string config_;
    bool no_gui_ = false;
    bool no_source_ = false;
};

} // namespace pleat
