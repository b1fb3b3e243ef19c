#include "common/error.hpp"
#include "frontend/commands/question.hpp"
#include "frontend/visis/visi_server.hpp"

namespace pleat {
namespace {

int show(Store& store, const std::vector<std::string>& visis, bool gui) {
    EventLoop loop;
    Children children(loop);
    VisiServer server(loop, children, store, nullptr, gui, [&] {
        if (server.is_done()) loop.stop();
    });
    children.signalled = [&](int signal, bool) {
        if (signal == SIGTSTP)
            Children::suspend();
        else if (signal != SIGWINCH)
            server.hurry();
    };
    for (const std::string& visi : visis) server.open(visi, {store.named()});
    server.close_when_done();
    loop.run();
    return server.any_failed() ? own_failure : 0;
}

int execute(Arguments& arguments) {
    std::string file;
    std::vector<std::string> visis;
    bool no_gui = false;
    arguments.operand("FILE", "The recording", file);
    arguments.option("--visi", "NAME|SCRIPT", "Open this visi in place of the default",
                     [&](const std::string& visi) { visis.push_back(visi); });
    Question question(arguments, "Start with this, in place of what the run asked for");
    arguments.flag("--no-gui", "Open no window; scripts run without Tk", no_gui);
    arguments.parse();

    const std::unique_ptr<Store> store = question.read(file, SampleTimes::always);
    question.require_answers({store.get()});
    require_buckets(*store);
    if (visis.empty() && (no_gui || !has_display()))
        fail("there is no display to show {0} on. Try pleat report {0}, or name a script with --visi", file);
    if (visis.empty()) visis.emplace_back(store->traces_instructions() ? "opcodes" : "workbench");
    for (const std::string& visi : visis) visi_command_line(visi, !no_gui);
    return show(*store, visis, !no_gui);
}

} // namespace

extern const Command view_command{"view", "FILE [--visi NAME|SCRIPT]", "Open a recording in the same visis", R"(
  pleat view app.4121.pleat
  pleat view app.4121.pleat --visi heatmap --metric 'cpu@Process/*'
  pleat view app.4121.pleat --no-gui --visi totals.tcl)",
                                  execute};

} // namespace pleat
