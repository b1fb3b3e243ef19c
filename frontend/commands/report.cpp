#include "common/error.hpp"
#include "common/text/text.hpp"
#include "frontend/commands/question.hpp"
#include "frontend/report/annotated_source.hpp"
#include "frontend/report/exports.hpp"
#include "frontend/report/summary.hpp"
#include "frontend/store/sample_queries.hpp"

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

ActivitySet activities_named(const std::string& name) {
    if (name == "all") return on_processor | off_processor;
    return name == "waiting" ? off_processor | 1U << WIRE_SYNC_SPIN : on_processor;
}

int execute(Arguments& arguments) {
    std::string file, format = "text", phase_name = "0", activity;
    arguments.operand("FILE", "The recording", file);
    arguments.choice("--format", {"text", "json", "csv", "folded"}, "Default text; folded is for flame graphs", format);
    arguments.option("--phase", "NAME|NUMBER", "Only this phase, at its own bucket width", phase_name);
    arguments.choice("--activity", {"cpu", "waiting", "all"}, "The time that folded stacks count (default cpu)",
                     activity);
    std::optional<std::string> source;
    bool instructions = false;
    arguments.option("--source", "FILE", "This source file, or the hottest, with each line's share", source);
    arguments.flag("--instructions", "With --source, also each sampled line's instructions", instructions);
    Question question(arguments, "Give only this; a sampled metric may have any focus");
    arguments.parse();
    if (format != "folded" && !activity.empty()) fail("--activity is for --format folded");
    if (format == "folded" && question.names_metrics()) fail("folded stacks take --activity, not --metric");
    if (source && format != "text") fail("--source gives text; for data, try --metric 'cpu@Source/*/*'");
    if (instructions && !source) fail("--instructions is for --source");
    if (question.is_limited() && phase_name != "0") fail("give either --phase, or --from and --to");

    const std::unique_ptr<Store> store =
        question.read(file, format == "text" ? SampleTimes::always : SampleTimes::if_needed);
    question.require_answers({store.get()});
    const std::size_t phase = find_phase(*store, phase_name);
    const Listing listing = question.names_metrics() ? Listing::named : Listing::all;
    if (source) {
        if (listing == Listing::named && store->named().size() > 1) fail("--source takes one --metric");
        const Selection selection = listing == Listing::named ? store->named().front() : Selection{metric::cpu};
        fmt::print("{}", annotated_source(*store, {*source, selection, phase, instructions}));
    } else if (format == "text") {
        fmt::print("{}", text_report(*store, phase, listing));
    } else if (format == "json") {
        write_json(*store, phase, stdout, listing);
    } else if (format == "csv") {
        require_buckets(*store);
        write_csv(*store, phase, stdout, listing);
    } else {
        if (question.is_limited()) require_sample_times(*store);
        write_folded(*store, phase, stdout, activities_named(activity));
    }
    return 0;
}

} // namespace

extern const Command report_command{"report", "FILE [--format text|json|csv|folded]", "Print a recording", R"(
  pleat report app.4121.pleat
  pleat report app.4121.pleat --metric 'cpu@Process/*,Procedure/solve' --from 10 --to 20
  pleat report app.4121.pleat --source solve.c --instructions
  pleat report app.4121.pleat --format json > app.json
  pleat report app.4121.pleat --format folded | flamegraph.pl > app.svg)",
                                    execute};

} // namespace pleat
