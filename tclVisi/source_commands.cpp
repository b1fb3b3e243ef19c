// The subcommands that ask about source files.
#include "common/model/code_hierarchies.hpp"
#include "tclVisi/session.hpp"

#include <fmt/core.h>

namespace pleat::dg {
namespace {

Tcl_Obj* source(Session& session, Arguments words) {
    const SourceFile file = session.visi().source({.file = to_text(words[0]), .text = true});
    return dict({{"file", text(file.name)},
                 {"host", text(file.host)},
                 {"state", text(SourceFile::state_names.at(static_cast<std::size_t>(file.state)))},
                 {"warning", text(file.warning())},
                 {"lines", list_of(shown_lines(file.text), text)}});
}

Tcl_Obj* loops(Session& session, Arguments words) {
    const SourceFile file = session.visi().source({.file = to_text(words[0]), .loops = true});
    const auto name = [&](const Path& node) { return text(session.brief_name(Focus::of(loop_hierarchy, node))); };
    return list_of(marked_loops(file.loops.value_or(std::vector<SourceFile::Loop>())), [&](const MarkedLoop& loop) {
        return dict({{"first", integer(loop.first_line)},
                     {"last", integer(loop.last_line)},
                     {"depth", integer(static_cast<Tcl_WideInt>(loop.depth))},
                     {"resources", list_of(loop.nodes, name)}});
    });
}

Tcl_Obj* instructions(Session& session, Arguments words) {
    const int number = to_int(session.interp(), words[1]);
    if (number < 1) raise(session.interp(), {"VALUE"}, fmt::format("expected a line's number but got {}", number));
    const auto line = static_cast<std::uint32_t>(number);
    SourceFile file = session.visi().source({.file = to_text(words[0]), .lines = {line}});
    return list_of(file.instructions[line], [](const SourceFile::Instruction& one) {
        return list({integer(static_cast<Tcl_WideInt>(one.address)), text(one.procedure), text(one.text)});
    });
}

Tcl_Obj* hot_line(Session& session, Arguments words) {
    const visi::HotLine hot = session.visi().hottest_line({to_text(words[0]), to_text(words[1])});
    return dict({{"file", text(hot.file)},
                 {"line", integer(hot.line)},
                 {"name", text(session.brief_name(Focus::of(source_hierarchy, {hot.file, std::to_string(hot.line)})))},
                 {"own", integer(!hot.in_callee)}});
}

constexpr Subcommand subcommands[] = {
    {"hotline", "metric resource", hot_line},
    {"instructions", "file line", instructions},
    {"loops", "file", loops},
    {"source", "file", source},
};

} // namespace

std::span<const Subcommand> source_subcommands() { return subcommands; }

} // namespace pleat::dg
