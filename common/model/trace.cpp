#include "common/model/trace.hpp"

#include "common/error.hpp"
#include "common/model/source.hpp"

#include <cstdlib>

namespace pleat {
namespace {

constexpr std::string TraceSettings::*texts[] = {
    &TraceSettings::mode,     &TraceSettings::by,      &TraceSettings::opcodes,
    &TraceSettings::function, &TraceSettings::agent,   &TraceSettings::emulator,
    &TraceSettings::task,     &TraceSettings::symbols, &TraceSettings::routines,
};
constexpr std::size_t numbers = 3;
constexpr const char* opcode_name = "Opcode";

} // namespace

Hierarchy opcode_hierarchy(bool traced) {
    return {.name = opcode_name,
            .metrics = traced ? std::vector<std::string>{"instructions"} : std::vector<std::string>(),
            .why_unmeasured = "opcodes are counted only under pleat trace",
            .flat = true,
            .always_named = traced};
}

void declare_opcodes(Sink& sink, bool traced) {
    sink.resources().declare(opcode_hierarchy(traced));
    if (traced)
        sink.resources().measure_by_default(metric::instructions, Focus::of(opcode_name, {std::string(each_child)}));
}

RefinementId number_opcode(Sink& sink, const std::string& label) {
    return sink.resources().refinement({{opcode_name, {label}}});
}

std::vector<std::string> TraceSettings::to_arguments() const {
    std::vector<std::string> arguments;
    for (const auto text : texts) arguments.push_back(this->*text);
    for (const unsigned number : {unsigned{registers}, baud, patience}) arguments.push_back(std::to_string(number));
    arguments.insert(arguments.end(), command.begin(), command.end());
    return arguments;
}

TraceSettings TraceSettings::from_arguments(std::span<const std::string> arguments) {
    if (arguments.size() < std::size(texts) + numbers) fail("too few settings for a trace; use `pleat trace`");
    TraceSettings settings;
    auto next = arguments.begin();
    const auto number = [&next] { return static_cast<unsigned>(std::strtoul(next++->c_str(), nullptr, 10)); };
    for (const auto text : texts) settings.*text = *next++;
    settings.registers = number() != 0;
    settings.baud = number();
    settings.patience = number();
    settings.command.assign(next, arguments.end());
    return settings;
}

} // namespace pleat
