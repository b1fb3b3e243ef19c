#include "common/error.hpp"
#include "frontend/commands/run_arguments.hpp"
#include "frontend/hosts/control.hpp"
#include "frontend/run/run.hpp"

namespace pleat {
namespace {

int execute(Arguments& arguments) {
    RunArguments measuring(arguments);
    arguments.operands("TARGET", "A process id, or a name for every process that has it", measuring.options.targets);
    int run = 0;
    declare_run_option(arguments, "Add the processes to this run in progress", run);
    bool alone = false;
    arguments.flag("--no-descendants", "Leave out the processes that these have already started", alone);
    arguments.parse();
    RunOptions options = run == 0 ? measuring.checked() : measuring.checked("");
    if (alone) options.attaches_descendants = false;
    if (options.targets.empty()) fail("name a process, as in: pleat attach 4121");
    if (run != 0) {
        if (!options.histograms.empty() || !options.visis.empty() || !options.output.empty() ||
            options.duration != forever || options.trusts_sandboxes)
            fail("--run only adds processes: the run goes on with the options that it was started with");
        const control_kind kind = options.attaches_descendants ? CONTROL_ATTACH : CONTROL_ATTACH_ALONE;
        for (const std::string& target : options.targets) ask_run(run, kind, target);
        return 0;
    }
    options.programs.clear();
    options.remote_programs.clear();
    return Run(std::move(options)).execute();
}

} // namespace

extern const Command attach_command{"attach", "[OPTIONS] [HOST:]PID|NAME...",
                                    "Measure running processes and their descendants, until Ctrl-C", R"(
  pleat attach 4121
  pleat attach --no-descendants 4121
  pleat attach --count setCommand redis-server
  pleat attach --no-gui --duration 30 --time 'ngx_http_*' nginx
  pleat attach a:redis-server b:4121
  pleat attach --run 4120 c:redis-server)",
                                    execute};

} // namespace pleat
