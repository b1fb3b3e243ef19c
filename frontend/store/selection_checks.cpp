#include "frontend/store/selection_checks.hpp"

#include "common/error.hpp"
#include "common/text/nearest.hpp"
#include "common/text/text.hpp"
#include "frontend/store/stack_shapes.hpp"

namespace pleat {
namespace {

std::string full_name(const Resources& resources, NodeId top, const Path& path) {
    return resources.brief_name(Focus::of(resources[top].name, path));
}

std::string with_hint(std::string text, const std::string& hint) { return hint.empty() ? text : text + ". " + hint; }

/// All the nodes below one, by their own names.
std::vector<std::pair<std::string_view, NodeId>> nodes_by_name(const Resources& resources, NodeId top) {
    std::vector<std::pair<std::string_view, NodeId>> nodes;
    for (const auto& [name, id] : resources[top].children) {
        nodes.emplace_back(name, id);
        for (const auto& below : nodes_by_name(resources, id)) nodes.push_back(below);
    }
    return nodes;
}

/// The function that a selection names, as NAME, as FILE/NAME or in its focus, if no probe can go into it.
std::optional<NodeId> sampled_function_of(const Resources& resources, const Selection& selection) {
    const auto is_named = [&](NodeId id) {
        const Node& node = resources[id];
        if (node.library || !node.code.is_only_sampled()) return false;
        return selection.function == node.name || selection.focus.procedure == resources.path(id) ||
               selection.function == frame_name(resources, id) ||
               selection.function == fmt::format("{}/{}", resources[node.parent].name, node.name);
    };
    for (const auto& [name, id] : nodes_by_name(resources, root::procedure))
        if (is_named(id)) return id;
    return std::nullopt;
}

/// Empty unless the selection asks of such a function what its samples cannot give.
std::string only_sampled(const Store& store, const Selection& selection) {
    for (const MetricId sampled : {metric::cpu_inclusive, metric::sync_wait, metric::io_wait})
        if (selection.metric == sampled) return {};
    const auto function = sampled_function_of(store.resources, selection);
    if (!function) return {};
    const CodeKind& kind = store.resources[*function].code;
    if (selection.metric == metric::cpu && kind.has_own_code()) return {};
    const char* const noun = kind.form == CodeKind::Form::python ? "a Python function"
                             : kind.form == CodeKind::Form::java ? "a Java method"
                             : kind.form == CodeKind::Form::jit  ? "a JIT-compiled function"
                                                                 : "a function that is inlined wherever it is used";
    return fmt::format(
        "{} is {}, and those are only sampled, not counted or timed. Try --metric {}",
        frame_name(store.resources, *function), noun,
        shell_quoted("cpu_inclusive@" + full_name(store.resources, root::procedure, store.resources.path(*function))));
}

std::string unknown_function(const Store& store, const std::string& function) {
    std::vector<std::string> names;
    for (const auto& [name, id] : nodes_by_name(store.resources, root::procedure)) {
        if (store.resources[id].library || store.resources[id].code.form == CodeKind::Form::inlined) continue;
        if (name == function) return fmt::format("{} could not be measured", function);
        names.emplace_back(name);
    }
    return with_hint(
        fmt::format("no function \"{}\" {} up", function, store.ended() ? "ever turned" : "has yet turned"),
        did_you_mean(function, names));
}

/// Empty if a file fits, and has the rest of the path.
std::string unknown_file(const Resources& resources, NodeId top, const Path& path) {
    const std::string_view typed = std::string_view(path.front()).substr(is_wildcard(path.front()) ? 2 : 0);
    std::vector<std::string> names;
    bool has_file = false;
    for (const auto& [name, id] : resources[top].children) {
        names.emplace_back(name.substr(name.rfind('/') + 1));
        if (!node_matches(path.front(), name)) continue;
        if (resources.find(id, {path.begin() + 1, path.end()})) return {};
        has_file = true;
    }
    if (has_file) return fmt::format("no sample has been in line {} of {}", printable(path.back()), printable(typed));
    const std::string hint = did_you_mean(std::string(typed.substr(typed.rfind('/') + 1)), names);
    return with_hint(fmt::format("no sample has been in a file named {}", printable(typed)),
                     hint.empty() ? "Lines are known only where there is debug information (-g)." : hint);
}

/// The metric of `NAME[@FOCUS]`, and the text of its focus.
std::pair<MetricId, std::string_view> split_selection(const MetricCatalog& metrics, std::string_view text) {
    const std::size_t at = text.find('@');
    return {metrics.require(trimmed(text.substr(0, at))), at == text.npos ? std::string_view() : text.substr(at + 1)};
}

void check_sizes(const Selection& selection) {
    for (const std::string_view hierarchy : selection.focus.named_hierarchies()) {
        const Path& path = selection.focus.path(hierarchy);
        if (path.size() > WIRE_MAX_DEPTH) fail("a resource can be at most {} levels deep", WIRE_MAX_DEPTH);
        for (const std::string& name : path)
            if (name.size() > WIRE_MAX_NAME) fail("a resource's name can be at most {} bytes long", WIRE_MAX_NAME);
    }
    if (selection.typed_focus.size() > WIRE_MAX_TEXT) fail("a focus can be at most {} bytes long", WIRE_MAX_TEXT);
    if (selection.function.size() > WIRE_MAX_NAME)
        fail("a function's name can be at most {} bytes long", WIRE_MAX_NAME);
}

void check_refinable(const Metric& metric, const std::string& name, const Hierarchies& declared) {
    const Hierarchy* const hierarchy = declared.find(name);
    if (hierarchy && hierarchy->metrics.empty() && !hierarchy->why_unmeasured.empty())
        throw Error(hierarchy->why_unmeasured);
    if (!hierarchy || hierarchy->metrics.empty()) fail("nothing is measured by {} in this run", name);
    if (std::ranges::count(hierarchy->metrics, metric.name) == 0)
        fail("{} is not measured by {}; only {} {}", metric.name, name, listed(hierarchy->metrics),
             hierarchy->metrics.size() == 1 ? "is" : "are");
}

} // namespace

Selection parse_selection(const MetricCatalog& metrics, std::string_view text, const Hierarchies& declared) {
    const auto [metric, focus] = split_selection(metrics, text);
    return {metric, Focus::parse(focus, declared)};
}

Selection parse_early_selection(const MetricCatalog& metrics, std::string_view text) {
    const auto [metric, focus] = split_selection(metrics, text);
    return early_selection(metric, focus);
}

Selection early_selection(MetricId metric, std::string_view focus) {
    if (Focus::may_name_further_hierarchy(focus)) return {.metric = metric, .typed_focus = std::string(focus)};
    return {metric, Focus::parse(focus)};
}

Focus resolve_tails(const Resources& resources, const Focus& focus) {
    constexpr std::size_t most_listed = 5;
    Focus resolved = with_tails(focus, resources.hierarchies());
    for (auto& [hierarchy, path] : resolved.further) {
        const std::string& typed = focus.path(hierarchy).front();
        if (typed == path.front()) continue;
        const auto& known = resources[resources.root_named(hierarchy)].children;
        std::vector<std::string> files;
        for (const auto& [name, id] : known)
            if (node_matches(path.front(), name)) files.emplace_back(name);
        if (known.contains(typed)) files = {typed};
        if (files.size() == 1) path.front() = files.front();
        if (files.size() <= 1) continue;
        if (files.size() > most_listed) {
            files.resize(most_listed);
            files.back() = "others";
        }
        fail("{} could be {}; give more of its path", printable(typed), printable(listed(files, "or")));
    }
    return resolved;
}

void check_measurable(const MetricCatalog& metrics, const Selection& selection, bool traced,
                      const Hierarchies& declared) {
    const Metric& measured = metrics[selection.metric];
    const bool has_procedure = !selection.focus.procedure.empty() || !selection.function.empty();
    const auto is_any_of = [&](auto... ids) { return ((selection.metric == ids) || ...); };

    check_sizes(selection);
    if (!traced && selection.metric == metric::instructions) fail("instructions are counted only under pleat trace");
    if (!selection.typed_focus.empty()) return;
    for (const auto& [hierarchy, path] : selection.focus.further) check_refinable(measured, hierarchy, declared);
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
    const Hierarchy* const further = resources.hierarchies().find(resources[top].name);
    if (further && further->of_files) return unknown_file(resources, top, named);

    // A name that is right but in the wrong place, such as a procedure without its library, is the best hint.
    const auto nodes = nodes_by_name(resources, top);
    std::vector<std::string> places, names;
    for (const auto& [name, id] : nodes) {
        if (name == named.back()) places.push_back(full_name(resources, top, resources.path(id)));
        names.emplace_back(name);
    }
    places.resize(std::min<std::size_t>(places.size(), 3));
    return with_hint(fmt::format("there is no {}", full_name(resources, top, named)),
                     places.empty() ? did_you_mean(named.back(), names) : "Did you mean " + listed(places, "or") + "?");
}

std::string unknown_resource(const Resources& resources, const Focus& focus) {
    for (const std::string_view hierarchy : focus.named_hierarchies()) {
        std::string unknown = unknown_resource(resources, resources.root_named(hierarchy), focus.path(hierarchy));
        if (!unknown.empty()) return unknown;
    }
    return {};
}

bool is_only_sampled(const Store& store, const Selection& selection) { return !only_sampled(store, selection).empty(); }

bool is_measured(const Store& store, const Selection& selection) {
    const std::vector<HistogramId> ids = store.select(selection);
    return std::any_of(ids.begin(), ids.end(), [&](HistogramId id) { return store.data(id).last_bucket() >= 0; });
}

std::string why_unmeasured(const Store& store, const Selection& selection) {
    if (is_measured(store, selection)) return {};
    if (std::string reason = only_sampled(store, selection); !reason.empty()) return reason;
    if (!selection.function.empty() && !store.resolutions().contains(selection.function))
        return unknown_function(store, selection.function);
    if (std::string unknown = unknown_resource(store.resources, selection.focus); !unknown.empty()) return unknown;
    const auto is_withheld = [&](HistogramId id) { return (store.infos()[id].marks & withheld) != 0; };
    if (std::ranges::any_of(store.select(selection), is_withheld))
        return fmt::format("{} is not measured for {}: some of the calls cannot be counted",
                           store.metrics[selection.metric].name, selection.focus.name());
    if (!store.ended()) return {};
    return fmt::format("nothing was measured of {} for {}", store.metrics[selection.metric].name,
                       selection.function.empty() ? selection.focus.name() : selection.function);
}

} // namespace pleat
