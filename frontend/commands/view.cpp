#include "common/error.hpp"
#include "frontend/commands/command.hpp"
#include "frontend/recording/recorder.hpp"
#include "frontend/store/selection_checks.hpp"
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
    for (const std::string& visi : visis) server.open(visi, {store.named});
    server.close_when_done();
    loop.run();
    return server.any_failed() ? own_failure : 0;
}

int execute(Arguments& arguments) {
    std::string file;
    std::vector<std::string> visis, histograms;
    bool no_gui = false;
    arguments.operand("FILE", "The recording", file);
    arguments.option("--visi", "NAME|SCRIPT", "Open this visi in place of the default",
                     [&](const std::string& visi) { visis.push_back(visi); });
    arguments.option("--metric", "NAME[@FOCUS]", "Start with this, in place of what the run asked for",
                     [&](const std::string& text) { histograms.push_back(text); });
    arguments.flag("--no-gui", "Open no window; scripts run without Tk", no_gui);
    arguments.parse();

    const std::unique_ptr<Store> store = read_recording(file);
    if (!histograms.empty()) store->named.clear();
    for (const std::string& text : histograms) {
        const std::string why =
            why_unmeasured(*store, store->named.emplace_back(parse_selection(store->metrics, text)));
        if (!why.empty()) fail("--metric {}: {}", text, why);
    }
    if (visis.empty() && (no_gui || !has_display()))
        fail("there is no display to show {0} on. Try pleat report {0}, or name a script with --visi", file);
    if (visis.empty()) visis.emplace_back(store->opcodes ? "opcodes" : "workbench");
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
