#include "common/model/watch.hpp"
#include "common/error.hpp"
#include "frontend/commands/run_arguments.hpp"
#include "frontend/process/say.hpp"
#include "frontend/run/inspection.hpp"

namespace pleat {
namespace {

int execute(Arguments& arguments) {
    RunArguments measuring(arguments);
    WatchSettings settings;
    std::string pid;
    std::vector<std::string> command;
    arguments.operand("VARIABLE", "Such as count, table[3].next, grid::u(2,1) or bar_+0102:short", settings.variable);
    arguments.option("--if", "CONDITION", "A C expression of old and new (default: any change)", settings.condition);
    arguments.choice("--by", {"hardware", "calls", "steps"}, "Check at each write (default), call or instruction",
                     settings.by);
    arguments.choice(
        "--then", {"end", "stop", "detach", "count"},
        "End the program (default), leave it for a debugger, let it go (default with --pid), or count the hits",
        settings.then);
    arguments.option("--pid", "PID", "Watch this running process", pid);
    arguments.trailing_command(command);
    arguments.parse();

    if (settings.then.empty()) settings.then = pid.empty() ? "end" : "detach";
    choose_subject(measuring.options, command, pid, "--watch", settings.to_arguments());
    const bool counts = settings.then == "count";
    const std::string each(each_child);
    if (counts) measuring.options.histograms.push_back({metric::watch_hits});
    if (counts) measuring.options.histograms.push_back({metric::watch_hits, {.procedure = {each}}});
    // The report is the answer, and neither a window nor a summary should hide it.
    measuring.options.summarises = counts;

    Run run(measuring.checked(counts ? "workbench" : ""));
    run.hosts().request({metric::watch_hits}, true);
    run.hosts().request({metric::watch_hits, {.procedure = {each, each}}}, true);
    run.hosts().request({metric::instructions}, true);
    const int status = execute_inspection(run);
    if (const auto hits = run.store().find({metric::watch_hits}); hits && run.store().data(*hits).exact_total() == 0)
        say(fmt::format("caught nothing: {} was not seen to change{}{}", settings.variable,
                        settings.condition.empty() ? "" : " so that " + settings.condition,
                        settings.by == "hardware" ? ". Writes by the kernel or another process need --by calls" : ""));
    return status;
}

} // namespace

extern const Command watch_command{"watch", "VARIABLE [--if CONDITION] [OPTIONS] (-- COMMAND... | --pid PID)",
                                   "Catch the code that changes a variable", R"(
  pleat watch balance --if 'new < 0' -- ./app
  pleat watch 'cache.slots[3].state' --then stop --pid 4121
  pleat watch /bar/foo --if 'new == 0' --by calls -- ./fortran-app
  pleat watch bar_+0102:short --then count -- ./app-without-debug-information)",
                                   execute};

} // namespace pleat
