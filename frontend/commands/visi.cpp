#include "common/error.hpp"
#include "common/wire/local_socket.hpp"
#include "frontend/commands/run_arguments.hpp"
#include "frontend/visis/visi_server.hpp"

namespace pleat {
namespace {

int execute(Arguments& arguments) {
    std::string visi;
    bool no_gui = false;
    arguments.operand("NAME|SCRIPT", "A stock visi, a Tcl script or a compiled visi", visi);
    int run = 0;
    declare_run_option(arguments, "The run's pleat process, if you have several", run);
    arguments.flag("--no-gui", "Run the script without Tk", no_gui);
    arguments.parse();

    const std::vector<std::string> command = visi_command_line(visi, !no_gui);
    if (run != 0) setenv(wire::run_variable, std::to_string(run).c_str(), 1);
    execv(command[0].c_str(), argument_vector(command).data());
    fail_errno("cannot start {}", command[0]);
}

} // namespace

extern const Command visi_command{"visi", "NAME|SCRIPT [--run PID]", "Open one more visi on a run in progress", R"(
  pleat visi flame
  pleat visi alert.tcl --run 4120 --no-gui)",
                                  execute};

} // namespace pleat
