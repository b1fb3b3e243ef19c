#include "common/error.hpp"
#include "common/exit_status.hpp"
#include "common/files.hpp"
#include "common/text/nearest.hpp"
#include "frontend/commands/command.hpp"
#include "frontend/process/say.hpp"

#include "common/log.hpp"

namespace pleat {

// Each is defined in the file of its name.
extern const Command run_command;
extern const Command attach_command;
extern const Command trace_command;
extern const Command watch_command;
extern const Command exec_command;
extern const Command hosts_command;
extern const Command visi_command;
extern const Command view_command;
extern const Command report_command;
extern const Command diff_command;
extern const Command order_command;

namespace {

const Command* const commands[] = {
    &run_command,    //
    &attach_command, //
    &exec_command,   //
    &trace_command,  //
    &watch_command,  //
    &visi_command,   //
    &view_command,   //
    &report_command, //
    &diff_command,   //
    &order_command,  //
    &hosts_command,  //
};

void print_overview(std::FILE* out) {
    fmt::print(out, "pleat measures running programs, with no rebuild and no root.\n\n"
                    "Usage: pleat COMMAND [OPTIONS]\n\nCommands:\n");
    for (const Command* command : commands) fmt::print(out, "  {:8}{}\n", command->name, command->summary);
    fmt::print(out, R"(
Examples:
  pleat run -- ./app input.dat
  pleat run --count sqlite3_step -- sqlite3 big.db < query.sql
  pleat attach --time processCommand redis-server
  pleat report app.4121.pleat

`pleat COMMAND --help` lists a command's options.
)");
}

int dispatch(std::vector<std::string> words) {
    if (words.size() == 2 && words[0] == "help") words = {words[1], "--help"};
    if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
        print_overview(words.empty() ? stderr : stdout);
        return words.empty() ? own_failure : 0;
    }
    if (words[0] == "--version") {
        fmt::print("pleat " PLEAT_VERSION "\n");
        return 0;
    }
    std::vector<std::string> names;
    for (const Command* command : commands) {
        if (names.emplace_back(command->name) != words[0]) continue;
        Arguments arguments(*command, {words.begin() + 1, words.end()});
        try {
            return command->execute(arguments);
        } catch (const Arguments::HelpShown&) {
            return 0;
        }
    }
    const std::string hint = did_you_mean(words[0], names);
    fail("there is no command \"{}\". {}", words[0], hint.empty() ? "See pleat --help." : hint);
}

} // namespace

int run_command_line(std::vector<std::string> words) {
    reserve_standard_descriptors();
    try {
        const int status = dispatch(std::move(words));
        if (std::fflush(stdout) != 0 || std::ferror(stdout)) fail_errno("cannot write to standard output");
        PLEAT_LOG("exiting with status {}", status);
        return status;
    } catch (const std::exception& error) {
        say(error.what());
        PLEAT_LOG("exiting with status {}", own_failure);
        return own_failure;
    }
}

} // namespace pleat
