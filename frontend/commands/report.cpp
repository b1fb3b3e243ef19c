#include "common/error.hpp"
#include "common/text.hpp"
#include "frontend/commands/command.hpp"
#include "frontend/recording/recorder.hpp"
#include "frontend/report/exports.hpp"
#include "frontend/report/summary.hpp"

namespace pleat {
namespace {

std::size_t find_phase(const Store& store, const std::string& wanted) {
    std::vector<std::string> names;
    for (const Phase& phase : store.phases()) {
        if (phase.name == wanted) return names.size();
        names.push_back(phase.name);
    }
    for (std::size_t number = 0; number < names.size(); ++number)
        if (std::to_string(number) == wanted) return number;
    fail("there is no phase \"{}\". The recording has {}.", wanted, listed(names));
}

int execute(Arguments& arguments) {
    std::string file, format = "text", phase_name = "0";
    arguments.operand("FILE", "The recording", file);
    arguments.choice("--format", {"text", "json", "csv", "folded"}, "Default text; folded is for flame graphs", format);
    arguments.option("--phase", "NAME|NUMBER", "Only this phase, at its own bucket width", phase_name);
    arguments.parse();

    const std::unique_ptr<Store> store = read_recording(file);
    const std::size_t phase = find_phase(*store, phase_name);
    if (format == "text")
        fmt::print("{}", text_report(*store, phase));
    else if (format == "json")
        write_json(*store, phase, stdout);
    else if (format == "csv")
        write_csv(*store, phase, stdout);
    else
        write_folded(*store, phase, stdout);
    return 0;
}

} // namespace

extern const Command report_command{"report", "FILE [--format text|json|csv|folded]", "Print a recording", R"(
  pleat report app.4121.pleat
  pleat report app.4121.pleat --format json > app.json
  pleat report app.4121.pleat --format folded | flamegraph.pl > app.svg)",
                                    execute};

} // namespace pleat
