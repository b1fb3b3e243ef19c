#include "frontend/commands/run_arguments.hpp"

#include "common/error.hpp"
#include "frontend/run/config.hpp"
#include "frontend/store/selection_checks.hpp"
#include "frontend/visis/visi_server.hpp"

#include <cmath>

namespace pleat {
namespace {

Nanos parse_seconds(const std::string& text, double least, double most) {
    return std::llround(parse_number(text, least, most) * second);
}

} // namespace

RunArguments::RunArguments(Arguments& arguments) {
    const auto count = [this](const std::string& function) {
        if (function.empty()) fail("name a function");
        wanted_.push_back({"procedure_calls", function});
    };
    arguments.option("--count", "FUNCTION", "Count its calls: a name, a linker name or a glob", count);
    arguments.option("--time", "FUNCTION", "Count its calls and time them", [this, count](const std::string& function) {
        count(function);
        wanted_.push_back({"wall_time", function});
    });
    arguments.option("--metric", "NAME[@FOCUS]", "Measure any metric, for any focus",
                     [this](const std::string& text) { wanted_.push_back({text}); });
    arguments.option("--visi", "NAME|SCRIPT", "Open this visi in place of the default",
                     [this](const std::string& visi) { options.visis.push_back(visi); });
    arguments.flag("--no-gui", "Open no window; scripts run without Tk", no_gui_);
    arguments.option("-o,--output", "FILE", "The recording (default PROGRAM.PID.pleat)", options.output);
    arguments.option("--bins", "N", "Buckets in a histogram (default 1000)", [this](const std::string& text) {
        const double bins = parse_number(text, 2, VISI_MAX_BINS);
        if (bins != std::floor(bins)) fail("give a whole number");
        options.bins = static_cast<int>(bins);
    });
    arguments.option("--bin-width", "SECONDS", "A bucket's width until the first fold (default 0.1)",
                     [this](const std::string& text) { options.bin_width = parse_seconds(text, 0.001, 3600); });
    arguments.option("--duration", "SECONDS", "Stop after this long",
                     [this](const std::string& text) { options.duration = parse_seconds(text, 0, 1e9); });
    arguments.option("--cost-limit", "PERCENT", "The slowdown that probes may cause", [this](std::string text) {
        if (text.ends_with('%')) text.pop_back();
        options.cost_limit = {parse_number(text, 0.001, 10'000) / 100, true};
    });
    arguments.option("--config", "FILE", "Read metrics, programs, histograms and visis from a file", config_);
}

RunOptions RunArguments::checked(const std::string& default_visi) {
    options.gui = !no_gui_;
    if (!config_.empty()) read_config(config_, options);

    std::vector<Selection> named;
    for (const Wanted& wanted : wanted_) {
        try {
            Selection& selection = named.emplace_back(parse_selection(options.metrics, wanted.metric_and_focus));
            selection.function = wanted.function;
            check_measurable(options.metrics, selection, options.traces_instructions);
        } catch (const Error& error) {
            if (!wanted.function.empty()) throw;
            fail("--metric {}: {}", wanted.metric_and_focus, error.what());
        }
    }
    options.histograms.insert(options.histograms.begin(), named.begin(), named.end());
    std::set<Selection> seen;
    std::erase_if(options.histograms, [&](const Selection& selection) { return !seen.insert(selection).second; });

    if (options.visis.empty() && options.gui && has_display()) options.visis.push_back(default_visi);
    for (const std::string& visi : options.visis) visi_command_line(visi, options.gui);
    return std::move(options);
}

} // namespace pleat
