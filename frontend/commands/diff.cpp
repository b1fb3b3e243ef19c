#include "frontend/commands/command.hpp"
#include "frontend/recording/recorder.hpp"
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
    arguments.parse();

    const auto first = read_recording(before), other = read_recording(after);
    const Comparison comparison(*first, *other);
    fmt::print("{}", format == "json" ? comparison.json() : comparison.text(before, after, all));
    return 0;
}

} // namespace

extern const Command diff_command{"diff", "FILE FILE", "Compare two recordings by metric and procedure", R"(
  pleat diff before.pleat after.pleat
  pleat diff before.pleat after.pleat --format json)",
                                  execute};

} // namespace pleat
