#include "common/error.hpp"
#include "common/wire/local_socket.hpp"
#include "frontend/commands/command.hpp"
#include "frontend/visis/visi_server.hpp"

#include <climits>

namespace pleat {
namespace {

int execute(Arguments& arguments) {
    std::string visi;
    bool no_gui = false;
    arguments.operand("NAME|SCRIPT", "A stock visi, a Tcl script or a compiled visi", visi);
    arguments.option("--run", "PID", "The run's pleat process, if you have several", [](const std::string& text) {
        setenv(wire::run_variable, std::to_string(static_cast<int>(parse_number(text, 1, INT_MAX))).c_str(), 1);
    });
    arguments.flag("--no-gui", "Run the script without Tk", no_gui);
    arguments.parse();

    const std::vector<std::string> command = visi_command_line(visi, !no_gui);
    std::vector<char*> words;
    for (const std::string& word : command) words.push_back(wire::text(word));
    words.push_back(nullptr);
    execv(words[0], words.data());
    fail_errno("cannot start {}", command[0]);
}

} // namespace

extern const Command visi_command{"visi", "NAME|SCRIPT [--run PID]", "Open one more visi on a run in progress", R"(
  pleat visi flame
  pleat visi alert.tcl --run 4120 --no-gui)",
                                  execute};

} // namespace pleat
