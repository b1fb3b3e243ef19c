#include "frontend/store/selection_checks.hpp"

#include "common/error.hpp"
#include "common/nearest.hpp"
#include "common/text.hpp"
#include "frontend/store/stack_shapes.hpp"

namespace pleat {
namespace {

std::string full_name(NodeId top, const Path& path) {
    Focus focus;
    focus[top] = path;
    return focus.brief_name();
}

std::string with_hint(std::string text, const std::string& hint) { return hint.empty() ? text : text + ". " + hint; }

/// The nodes of a hierarchy, by their own names.
std::vector<std::pair<std::string_view, NodeId>> nodes_by_name(const Resources& resources, NodeId top) {
    std::vector<std::pair<std::string_view, NodeId>> nodes;
    for (const auto& [name, id] : resources[top].children) {
        nodes.emplace_back(name, id);
        nodes.insert(nodes.end(), resources[id].children.begin(), resources[id].children.end());
    }
    return nodes;
}

/// The Python function that a selection names, as NAME, as FILE/NAME or in its focus.
std::optional<NodeId> python_function_of(const Resources& resources, const Selection& selection) {
    for (const auto& [file, library] : resources[root::procedure].children) {
        if (!is_python_file(file)) continue;
        for (const auto& [name, id] : resources[library].children)
            if (selection.function == name || selection.function == fmt::format("{}/{}", file, name) ||
                selection.focus.procedure == resources.path(id))
                return id;
    }
    return std::nullopt;
}

/// Empty unless the selection asks of a Python function what its samples cannot give.
std::string only_sampled(const Store& store, const Selection& selection) {
    for (const MetricId sampled : {metric::cpu_inclusive, metric::sync_wait, metric::io_wait})
        if (selection.metric == sampled) return {};
    const auto function = python_function_of(store.resources, selection);
    if (!function) return {};
    return fmt::format("{} is a Python function, and those are only sampled, not counted or timed. Try --metric {}",
                       store.resources[*function].name,
                       shell_quoted("cpu_inclusive@" + full_name(root::procedure, store.resources.path(*function))));
}

std::string unknown_function(const Store& store, const std::string& function) {
    std::vector<std::string> names;
    for (const auto& [name, id] : nodes_by_name(store.resources, root::procedure)) {
        if (store.resources[id].library) continue;
        if (name == function) return fmt::format("{} could not be measured", function);
        names.emplace_back(name);
    }
    return with_hint(
        fmt::format("no function \"{}\" {} up", function, store.ended() ? "ever turned" : "has yet turned"),
        did_you_mean(function, names));
}

} // namespace

Selection parse_selection(const MetricCatalog& metrics, std::string_view text) {
    const std::size_t at = text.find('@');
    Selection selection{metrics.require(trimmed(text.substr(0, at)))};
    if (at != std::string_view::npos) selection.focus = Focus::parse(text.substr(at + 1));
    return selection;
}

void check_measurable(const MetricCatalog& metrics, const Selection& selection, bool traced) {
    const Metric& measured = metrics[selection.metric];
    const bool has_procedure = !selection.focus.procedure.empty() || !selection.function.empty();
    const auto is_any_of = [&](auto... ids) { return ((selection.metric == ids) || ...); };

    for (const NodeId top : whole_program)
        for (const std::string& name : selection.focus[top])
            if (name.size() > WIRE_MAX_NAME) fail("a resource's name can be at most {} bytes long", WIRE_MAX_NAME);
    if (selection.function.size() > WIRE_MAX_NAME)
        fail("a function's name can be at most {} bytes long", WIRE_MAX_NAME);
    if (!traced && (selection.metric == metric::instructions || !selection.focus.opcode.empty()))
        fail("instructions and opcodes are counted only under pleat trace");
    if (!selection.focus.opcode.empty() && selection.metric != metric::instructions)
        fail("{} is not measured by opcode; only instructions is", measured.name);
    if (has_procedure &&
        is_any_of(metric::context_switches, metric::memory, metric::active_processes, metric::active_threads))
        fail("{} is measured for machines and processes, not for procedures", measured.name);
    if (selection.focus.process.size() > 1 && is_any_of(metric::memory, metric::active_processes))
        fail("{} is measured for processes, not for their threads", measured.name);
    const auto needs_procedure = [](const Recipe& recipe) { return recipe.functions.empty(); };
    if (!traced && !has_procedure && std::any_of(measured.recipes.begin(), measured.recipes.end(), needs_procedure))
        fail("{0} needs a procedure, as in {0}@Procedure/main", measured.name);
}

std::string unknown_resource(const Resources& resources, NodeId top, const Path& path) {
    const Path named(path.begin(), std::find(path.begin(), path.end(), each_child));
    if (resources.find(top, named)) return {};

    // A name that is right but in the wrong place, such as a procedure without its library, is the best hint.
    const auto nodes = nodes_by_name(resources, top);
    std::vector<std::string> places, names;
    for (const auto& [name, id] : nodes) {
        if (name == named.back()) places.push_back(full_name(top, resources.path(id)));
        names.emplace_back(name);
    }
    places.resize(std::min<std::size_t>(places.size(), 3));
    return with_hint(fmt::format("there is no {}", full_name(top, named)),
                     places.empty() ? did_you_mean(named.back(), names) : "Did you mean " + listed(places, "or") + "?");
}

bool is_measured(const Store& store, const Selection& selection) {
    const std::vector<HistogramId> ids = store.select(selection);
    return std::any_of(ids.begin(), ids.end(), [&](HistogramId id) { return store.data(id).last_bucket() >= 0; });
}

std::string why_unmeasured(const Store& store, const Selection& selection) {
    if (is_measured(store, selection)) return {};
    if (std::string reason = only_sampled(store, selection); !reason.empty()) return reason;
    if (!selection.function.empty() && !store.resolutions().contains(selection.function))
        return unknown_function(store, selection.function);
    for (const NodeId top : whole_program)
        if (std::string unknown = unknown_resource(store.resources, top, selection.focus[top]); !unknown.empty())
            return unknown;
    const auto is_withheld = [&](HistogramId id) { return (store.infos()[id].marks & withheld) != 0; };
    if (std::ranges::any_of(store.select(selection), is_withheld))
        return fmt::format("{} is not measured for {}: some of the calls cannot be counted",
                           store.metrics[selection.metric].name, selection.focus.name());
    if (!store.ended()) return {};
    return fmt::format("nothing was measured of {} for {}", store.metrics[selection.metric].name,
                       selection.function.empty() ? selection.focus.name() : selection.function);
}

} // namespace pleat
