#include "common/text/text.hpp"
#include "frontend/commands/question.hpp"
#include "frontend/report/comparison.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

int execute(Arguments& arguments) {
    std::string before, after, format = "text";
    bool all = false;
    arguments.operand("BEFORE", "A recording", before);
    arguments.operand("AFTER", "Another", after);
    arguments.choice("--format", {"text", "json"}, "Default text", format);
    arguments.flag("--all", "List every procedure, not only the largest changes", all);
    Question question(arguments, "Compare only this; a sampled metric may have any focus");
    std::optional<double> allowed;
    arguments.option("--fail-above", "PERCENT", "Exit with 1 if a --metric has grown by more, beyond its error",
                     [&](std::string text) {
                         if (text.ends_with('%')) text.pop_back();
                         allowed = parse_number(text, 0, 1e9) / 100;
                     });
    arguments.parse();
    if (allowed && !question.names_metrics()) fail("--fail-above needs a --metric, such as --metric cpu");

    const auto first = question.read(before), other = question.read(after);
    question.require_answers({first.get(), other.get()});
    const Comparison comparison(*first, *other, question.names_metrics() ? Listing::named : Listing::all);
    fmt::print("{}",
               format == "json" ? comparison.json() : comparison.text(before, after, all || question.names_metrics()));
    if (!allowed) return 0;
    std::fflush(stdout);
    const std::vector<std::string> grown = comparison.grown_by_more_than(*allowed);
    for (const std::string& name : grown)
        fmt::print(stderr, "pleat: {} has grown by more than {:g}%\n", printable(name), 100 * *allowed);
    return grown.empty() ? 0 : 1;
}

} // namespace

extern const Command diff_command{"diff", "FILE FILE", "Compare two recordings by metric and procedure", R"(
  pleat diff before.pleat after.pleat
  pleat diff before.pleat after.pleat --format json
  pleat diff before.pleat after.pleat --metric cpu_inclusive@Procedure/solve --fail-above 5)",
                                  execute};

} // namespace pleat
