#include "frontend/run/run.hpp"
#include "common/error.hpp"
#include "frontend/commands/run_arguments.hpp"

namespace pleat {
namespace {

int execute(Arguments& arguments) {
    RunArguments measuring(arguments);
    std::vector<std::string> command;
    bool ends_with_command = false;
    arguments.flag("--end-with-command", "Do not wait for descendants that outlive COMMAND", ends_with_command);
    arguments.trailing_command(command);
    arguments.parse();
    if (!command.empty()) measuring.options.programs.push_back(command);
    RunOptions options = measuring.checked();
    options.awaits_descendants = !ends_with_command;
    if (options.programs.empty() && options.remote_programs.empty() && options.targets.empty())
        fail("name a command to run, as in: pleat run -- ./app");
    return Run(std::move(options)).execute();
}

} // namespace

extern const Command run_command{"run", "[OPTIONS] -- COMMAND...",
                                 "Start a program, and measure it and its descendants",
                                 R"(
  pleat run -- ./app input.dat
  pleat run --count sqlite3_step -- sqlite3 big.db < query.sql
  pleat run --time 'solve*' --metric 'cpu@Process/*' --visi timeplot -- mpirun -n 4 ./app
  pleat run --no-gui -o build.pleat -- make -j8)",
                                 execute};

} // namespace pleat
