// The subcommands that ask about the run, or ask something of it.
#include "common/error.hpp"
#include "tclVisi/session.hpp"

#include <climits>
#include <fmt/core.h>

namespace pleat::dg {
namespace {

/// As visi::NodeState.
constexpr std::array state_names{"running", "paused", "ended", "detached", "lost"};

visi::Choice named_histogram(Arguments words) { return {to_text(words[0]), to_text(words[1])}; }

unsigned to_count(const Session& session, Tcl_Obj* word) {
    const int count = to_int(session.interp(), word);
    if (count < 0) raise(session.interp(), {"VALUE"}, fmt::format("expected 0 or more but got {}", count));
    return static_cast<unsigned>(count);
}

/// From `something ?limit?`.
unsigned to_limit(const Session& session, Arguments words, unsigned otherwise = UINT_MAX) {
    return words.size() > 1 ? to_count(session, words[1]) : otherwise;
}

Tcl_Obj* start(Session& session, Arguments words) {
    const visi::Choice choice = named_histogram(words);
    if (choice.metric != each_child && choice.focus != each_child) return message(session.visi().start(choice));
    const Held ask(list({text("::pleat::ask"), words[0], words[1]}));
    if (!Tcl_PkgRequire(session.interp(), "pleat", PLEAT_VERSION, 1) ||
        Tcl_EvalObjEx(session.interp(), ask.get(), TCL_EVAL_GLOBAL) != TCL_OK)
        throw TclError{};
    return Tcl_NewObj();
}

Tcl_Obj* stop(Session& session, Arguments words) {
    session.visi().stop(session.cell(words));
    return nullptr;
}

Tcl_Obj* state(Session& session, Arguments) {
    const visi::Visi& visi = session.visi();
    if (visi.is_lost()) return text("lost");
    return text(visi.info().recording ? "recording" : visi.has_ended() ? "ended" : "live");
}

Tcl_Obj* metrics(Session& session, Arguments) {
    return list_of(session.visi().catalog(), [](const Metric& metric) {
        return dict({{"name", text(metric.name)},
                     {"units", text(metric.units)},
                     {"help", text(metric.help)},
                     {"kind", text(metric_kind_names.at(static_cast<std::size_t>(metric.kind)))}});
    });
}

Tcl_Obj* hierarchies(Session& session, Arguments) {
    return list_of(session.visi().hierarchies().measured_names(), text);
}

Tcl_Obj* focus(Session& session, Arguments words) {
    const Focus parsed = session.focus(words[0]);
    std::vector<Tcl_Obj*> entries;
    for (const std::string_view hierarchy : session.hierarchy_names())
        entries.insert(entries.end(), {text(hierarchy), list_of(parsed.path(hierarchy), text)});
    return list(entries);
}

Tcl_Obj* resource(Session& session, Arguments words) {
    const Arguments entries = to_list(session.interp(), words[0]);
    if (entries.size() % 2 != 0) raise(session.interp(), {"VALUE"}, "expected a dict of hierarchies and paths");
    const std::vector<std::string_view> known = session.hierarchy_names();
    Focus named;
    for (std::size_t index = 0; index < entries.size(); index += 2) {
        const std::string hierarchy = to_text(entries[index]);
        if (std::ranges::count(known, hierarchy) == 0) fail("this run has no hierarchy named {}", hierarchy);
        Path path;
        for (Tcl_Obj* const node : to_list(session.interp(), entries[index + 1])) path.push_back(to_text(node));
        named.set_path(hierarchy, std::move(path));
    }
    return text(session.full_name(named));
}

Tcl_Obj* combine(Session& session, Arguments words) {
    Focus combined;
    for (Tcl_Obj* const word : words) {
        const Focus part = session.focus(word);
        for (const std::string_view hierarchy : part.named_hierarchies())
            if (const Path& path = part.path(hierarchy); !path.empty()) combined.set_path(hierarchy, path);
    }
    return text(session.full_name(combined));
}

Tcl_Obj* describe_node(const Session& session, const visi::Node& node) {
    return dict({{"name", text(session.brief_name(Focus::of(node.hierarchy, node.path)))},
                 {"hierarchy", text(node.hierarchy)},
                 {"path", list_of(node.path, text)},
                 {"children", integer(node.has_children)},
                 {"state", text(state_names[static_cast<std::size_t>(node.state)])},
                 {"rank", node.rank ? integer(*node.rank) : Tcl_NewObj()},
                 {"title", text(node.title)}});
}

Tcl_Obj* describe_nodes(const Session& session, const std::vector<visi::Node>& nodes) {
    return list_of(nodes, [&](const visi::Node& node) { return describe_node(session, node); });
}

Tcl_Obj* children(Session& session, Arguments words) {
    const std::string name = to_text(words[0]);
    const Focus parent = session.focus(words[0]);
    for (const std::string_view hierarchy : session.hierarchy_names()) {
        const Path& path = parent.path(hierarchy);
        if (Focus::of(hierarchy, path) != parent || (path.empty() && name != hierarchy)) continue;
        return describe_nodes(session, session.visi().children(std::string(hierarchy), path, to_limit(session, words)));
    }
    raise(session.interp(), {"VALUE"}, fmt::format("expected a node of one hierarchy but got \"{}\"", name));
}

Tcl_Obj* list_procedures(Session& session, Arguments) {
    session.visi().list_procedures();
    return nullptr;
}

Tcl_Obj* search(Session& session, Arguments words) {
    return describe_nodes(session, session.visi().search(to_text(words[0]), to_limit(session, words, 100)));
}

visi::Activities to_activities(const Session& session, Tcl_Obj* word) {
    visi::Activities activities;
    for (Tcl_Obj* const name : to_list(session.interp(), word)) {
        const auto found = std::find(visi::activity_names.begin(), visi::activity_names.end(), to_text(name));
        if (found == visi::activity_names.end())
            raise(session.interp(), {"VALUE"},
                  fmt::format("bad activity \"{}\": must be computing, sync_wait, sync_spin, io_wait, or idle",
                              to_text(name)));
        activities.set(static_cast<std::size_t>(found - visi::activity_names.begin()));
    }
    return activities;
}

Span to_stretch(Session& session, Arguments words) {
    const auto time = [&](Tcl_Obj* word) -> Nanos {
        constexpr double latest = 1e9;
        return std::llround(std::clamp(to_double(session.interp(), word), 0.0, latest) * second);
    };
    return {time(words[0]), time(words[1])};
}

/// For `resource activities ?share? ?from to?`.
std::vector<visi::Call> ask_stacks(Session& session, Arguments words) {
    const double least_share = words.size() % 2 == 1 ? to_double(session.interp(), words[2]) : 0;
    const auto stretch = words.size() > 3 ? std::optional(to_stretch(session, words.last(2))) : std::nullopt;
    return session.visi().stacks(to_text(words[0]), to_activities(session, words[1]), least_share, stretch);
}

/// The error of the total of the node that these names lead to; nothing if there is none.
Tcl_Obj* stack_error(Session& session, Arguments words) {
    const std::vector<visi::Call> calls = ask_stacks(session, words.subspan(1));
    auto found = calls.begin();
    for (Tcl_Obj* const name : to_list(session.interp(), words[0])) {
        const Path procedure = session.focus(name).procedure;
        const auto caller = static_cast<std::size_t>(found - calls.begin());
        found = std::find_if(found, calls.end(), [&](const visi::Call& call) {
            return call.parent == caller && call.procedure == procedure;
        });
        if (found == calls.end()) return nullptr;
    }
    return real(found->error);
}

/// Each node is {path name total own callees ?inlined?}, and the root stands for all stacks.
template <bool with_inlining>
Tcl_Obj* stacks(Session& session, Arguments words) {
    const std::vector<visi::Call> calls = ask_stacks(session, words);
    std::vector<std::vector<std::size_t>> callees(calls.size());
    for (std::size_t index = 0; index < calls.size(); ++index)
        if (const std::optional<std::size_t> parent = calls[index].parent) callees[*parent].push_back(index);

    // From the leaves up, as each node holds its callees.
    std::vector<Tcl_Obj*> nodes(calls.size());
    for (std::size_t index = calls.size(); index-- > 0;) {
        const visi::Call& call = calls[index];
        std::sort(callees[index].begin(), callees[index].end(),
                  [&](std::size_t left, std::size_t right) { return calls[left].procedure < calls[right].procedure; });
        nodes[index] = list({list_of(call.procedure, text), text(session.brief_name({.procedure = call.procedure})),
                             real(to_seconds(call.total_time)), real(to_seconds(call.own_time)),
                             list_of(callees[index], [&](std::size_t callee) { return nodes[callee]; })});
        if (with_inlining) Tcl_ListObjAppendElement(nullptr, nodes[index], integer(call.inlined));
    }
    return nodes.front();
}

Tcl_Obj* trace(Session& session, Arguments words) {
    static constexpr const char* tables[] = {"opcodes", "addresses", "registers", nullptr};
    const auto table = to_choice<visi::TraceTable>(session.interp(), words[0], tables, "table");
    const unsigned limit = to_limit(session, words);
    return list_of(session.visi().trace(table, limit), [](const visi::TraceRow& row) {
        return list({text(row.machine), integer(static_cast<Tcl_WideInt>(row.key)),
                     integer(static_cast<Tcl_WideInt>(row.value)), text(row.text), text(row.place)});
    });
}

Tcl_Obj* facts(Session& session, Arguments words) {
    std::vector<Tcl_Obj*> entries;
    for (const auto& [key, value] : session.visi().facts(to_text(words[0])))
        entries.insert(entries.end(), {text(key), text(value)});
    return list(entries);
}

Tcl_Obj* phases(Session& session, Arguments) {
    return list_of(session.visi().phases(), [](const visi::Phase& phase) {
        return dict({{"name", text(phase.name)},
                     {"begin", real(to_seconds(phase.begin))},
                     {"end", phase.end ? real(to_seconds(*phase.end)) : Tcl_NewObj()}});
    });
}

Tcl_Obj* new_phase(Session& session, Arguments words) {
    session.visi().start_phase(to_text(words[0]));
    return nullptr;
}

Tcl_Obj* show_phase(Session& session, Arguments words) {
    session.visi().show_phase(to_count(session, words[0]));
    return nullptr;
}

template <visi::Control action>
Tcl_Obj* control(Session& session, Arguments words) {
    const Path process = words.empty() ? Path{} : session.focus(words[0]).process;
    if (!words.empty() && process.size() != 1)
        raise(session.interp(), {"VALUE"},
              fmt::format("expected Process/NAME:PID@HOST but got \"{}\"", to_text(words[0])));
    session.visi().control(action, process.empty() ? "" : process.front());
    return nullptr;
}

Tcl_Obj* launch(Session& session, Arguments words) {
    std::vector<std::string> command;
    for (Tcl_Obj* const word : words) command.push_back(to_text(word));
    session.visi().launch(command);
    return nullptr;
}

Tcl_Obj* attach(Session& session, Arguments words) {
    session.visi().attach(to_text(words[0]));
    return nullptr;
}

Tcl_Obj* open(Session& session, Arguments words) {
    std::vector<visi::Choice> choices;
    for (Tcl_Obj* const word : words.subspan(1))
        choices.push_back(named_histogram(to_tuple(session.interp(), word, "metric resource")));
    session.visi().open(to_text(words[0]), choices);
    return nullptr;
}

Tcl_Obj* consult(Session& session, Arguments) {
    session.visi().consult();
    return nullptr;
}

/// A dict, with these entries added.
Tcl_Obj* describe_claim(Session& session, const Claim& claim,
                        std::initializer_list<std::pair<const char*, Tcl_Obj*>> more) {
    const auto pair = [&](const Evidence& one) { return list({text(one.metric), text(session.full_name(one.focus))}); };
    Tcl_Obj* const described = dict({{"hypothesis", text(claim.hypothesis)},
                                     {"resource", text(session.full_name(claim.focus))},
                                     {"share", real(claim.share)},
                                     {"evidence", list_of(claim.evidence, pair)}});
    for (const auto& [key, value] : more) Tcl_DictObjPut(nullptr, described, text(key), value);
    return described;
}

Tcl_Obj* findings(Session& session, Arguments) {
    return list_of(session.visi().findings(), [&](const Finding& finding) {
        return describe_claim(session, finding,
                              {{"at", real(to_seconds(finding.at))},
                               {"from", real(to_seconds(finding.span.begin))},
                               {"to", real(to_seconds(finding.span.end))},
                               {"text", message(finding.text)}});
    });
}

Tcl_Obj* hypotheses(Session& session, Arguments) {
    static constexpr std::array verdict_names{"testing", "holds", "held", "refuted"};
    return list_of(session.visi().hypotheses(), [&](const SearchStep& step) {
        return describe_claim(session, step,
                              {{"parent", integer(step.parent)},
                               {"verdict", text(verdict_names[static_cast<std::size_t>(step.verdict)])}});
    });
}

constexpr Subcommand subcommands[] = {
    {"attach", "target", attach},
    {"calls", "resource activities ?share? ?from to?", stacks<true>},
    {"check", "metric resource",
     [](Session& s, Arguments words) { return message(s.visi().check(named_histogram(words))); }},
    {"children", "node ?limit?", children},
    {"combine", "?resource ...?", combine},
    {"consult", "", consult},
    {"continue", "?process?", control<visi::Control::resume>},
    {"detach", "?process?", control<visi::Control::detach>},
    {"facts", "subject", facts},
    {"findings", "", findings},
    {"focus", "resource", focus},
    {"hierarchies", "", hierarchies},
    {"hypotheses", "", hypotheses},
    {"listprocedures", "", list_procedures},
    {"metrics", "", metrics},
    {"newphase", "name", new_phase},
    {"open", "visi ?histogram ...?", open},
    {"pause", "?process?", control<visi::Control::pause>},
    {"phase", "", [](Session& s, Arguments) { return integer(static_cast<Tcl_WideInt>(s.visi().shown_phase())); }},
    {"phases", "", phases},
    {"resource", "paths", resource},
    {"run", "program ?arg ...?", launch},
    {"search", "text ?limit?", search},
    {"showphase", "phase", show_phase},
    {"stackerror", "names resource activities ?share? ?from to?", stack_error},
    {"stacks", "resource activities ?share? ?from to?", stacks<false>},
    {"start", "metric resource", start},
    {"state", "", state},
    {"stop", "mid rid", stop},
    {"title", "", [](Session& s, Arguments) { return text(s.visi().info().title); }},
    {"trace", "table ?limit?", trace},
};

} // namespace

std::span<const Subcommand> run_subcommands() { return subcommands; }

} // namespace pleat::dg
