#include "common/error.hpp"
#include "frontend/commands/run_arguments.hpp"
#include "frontend/run/run.hpp"

namespace pleat {
namespace {

int execute(Arguments& arguments) {
    RunArguments measuring(arguments);
    arguments.operands("TARGET", "A process id, or a name for every process that has it", measuring.options.targets);
    int run = 0;
    declare_run_option(arguments, "Add the processes to this run in progress", run);
    arguments.parse();
    RunOptions options = run == 0 ? measuring.checked() : measuring.checked("");
    if (options.targets.empty()) fail("name a process, as in: pleat attach 4121");
    if (run != 0) {
        if (!options.histograms.empty() || !options.visis.empty() || !options.output.empty() ||
            options.duration != forever)
            fail("--run only adds processes: the run goes on with the options that it was started with");
        for (const std::string& target : options.targets) ask_run(run, CONTROL_ATTACH, target);
        return 0;
    }
    options.programs.clear();
    options.remote_programs.clear();
    return Run(std::move(options)).execute();
}

} // namespace

extern const Command attach_command{"attach", "[OPTIONS] [HOST:]PID|NAME...",
                                    "Measure running processes until Ctrl-C, --duration or their end", R"(
  pleat attach 4121
  pleat attach --count setCommand redis-server
  pleat attach --no-gui --duration 30 --time 'ngx_http_*' nginx
  pleat attach a:redis-server b:4121
  pleat attach --run 4120 c:redis-server)",
                                    execute};

} // namespace pleat
