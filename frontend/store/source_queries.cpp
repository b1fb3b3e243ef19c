#include "frontend/store/source_queries.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/model/code_hierarchies.hpp"
#include "frontend/store/sample_queries.hpp"
#include "frontend/store/selection_checks.hpp"

#include <charconv>
#include <filesystem>
#include <sstream>

namespace pleat {
namespace {

namespace fs = std::filesystem;

constexpr std::array metrics_by_line{metric::cpu, metric::sync_wait, metric::io_wait};

bool has_lines(const Store& store) { return store.hierarchies().find(source_hierarchy) && store.has_sample_times(); }

NodeId source_root(const Store& store) {
    require_lines(store);
    return store.resources.root_named(source_hierarchy);
}

Focus each_line() { return Focus::of(source_hierarchy, {std::string(each_child), std::string(each_child)}); }

enum class Relation : std::uint8_t { own, callee, none };

/// How the innermost code of each call stands to the procedure or library.
std::vector<Relation> relations_to(const Store& store, NodeId procedure) {
    std::vector<Relation> relations(store.stacks.calls().size(),
                                    procedure == root::procedure ? Relation::own : Relation::none);
    for (CallId id = 1; id < relations.size(); ++id) {
        const CallTree::Call& call = store.stacks[id];
        if (call.procedure == procedure || store.resources[call.procedure].parent == procedure)
            relations[id] = Relation::own;
        else if (relations[id] == Relation::none && relations[call.parent] != Relation::none)
            relations[id] = call.inlined ? relations[call.parent] : Relation::callee;
    }
    return relations;
}

std::optional<fs::path> find_tail(const std::string& folders, const fs::path& name) {
    std::vector<fs::path> tails;
    for (auto part = name.end(); part != name.begin();) {
        --part;
        if (*part == ".." || *part == "/") break;
        tails.insert(tails.begin(), tails.empty() ? *part : *part / tails.front());
    }
    for (const fs::path& tail : tails) {
        std::istringstream list(folders);
        for (std::string folder; std::getline(list, folder, ':');) {
            std::error_code ignored;
            if (!folder.empty() && fs::is_regular_file(folder / tail, ignored)) return folder / tail;
        }
    }
    return std::nullopt;
}

} // namespace

void require_lines(const Store& store) {
    if (!has_lines(store)) fail("this run has no samples by source line. Those of an earlier release have none");
}

std::uint32_t line_number(std::string_view name) {
    std::uint32_t line = 0;
    std::from_chars(name.data(), name.data() + name.size(), line);
    return line;
}

std::vector<HotFile> hottest_files(const Store& store, std::size_t most) {
    if (!has_lines(store)) return {};
    std::map<NodeId, double> of_files;
    std::map<NodeId, std::map<NodeId, double>> of_lines;
    for (const MetricId metric : metrics_by_line) {
        const ActivitySet activities = sampled_metric(metric)->activities;
        const TimesByNode times = times_by_node(store, {metric, each_line()});
        std::map<NodeId, double> sums;
        for (const auto& [line, part] : times.parts) {
            if (time_in(part, activities) == 0) continue;
            const double share = to_seconds(time_in(part, activities)) / to_seconds(time_in(times.all, activities));
            const NodeId file = store.resources[line].parent;
            sums[file] += share;
            of_files[file] = std::max(of_files[file], sums[file]);
            of_lines[file][line] += share;
        }
    }
    const auto ranked = [](const std::map<NodeId, double>& shares) {
        std::vector<std::pair<NodeId, double>> list(shares.begin(), shares.end());
        std::ranges::stable_sort(list, std::greater(), [](const auto& entry) { return entry.second; });
        return list;
    };
    std::vector<HotFile> files;
    for (const auto& [file, share] : ranked(of_files)) {
        if (files.size() == most) break;
        files.push_back({store.resources[file].name, share});
        for (const auto& line : ranked(of_lines[file]))
            files.back().lines.push_back(line_number(store.resources[line.first].name));
    }
    return files;
}

HotLine hottest_line(const Store& store, const Selection& selection) {
    require_lines(store);
    const auto metric = sampled_metric(selection.metric);
    if (!metric) fail("{} is not sampled by line", store.metrics[selection.metric].name);
    const auto procedure = store.resources.find(root::procedure, selection.focus.procedure);
    const std::string subject = selection.focus.procedure.empty() ? "the program" : selection.focus.procedure.back();
    if (!procedure) fail("{} has not been sampled", subject);

    Focus tasks = selection.focus;
    tasks.procedure.clear();
    tasks.further.clear();
    const FocusMatcher matcher(store, {selection.metric, tasks});
    Refinement wanted = selection.focus.further;
    Path& place = wanted[std::string(source_hierarchy)];
    place.resize(2, std::string(each_child));
    std::vector<NodeId> lines; // by the numbers that the matcher gets
    RefinementMatcher refinements(store, wanted, [&, top = source_root(store)](const std::vector<NodeId>& nodes) {
        lines.push_back(*std::ranges::find(nodes, top, [&](NodeId node) { return store.resources.root_of(node); }));
        return static_cast<RefinementId>(lines.size() - 1);
    });
    const std::vector<Relation> relations = relations_to(store, *procedure);
    std::array<std::map<NodeId, Nanos>, 2> times; // by relation
    const Span whole{0, forever};
    each_sample(store, whole, [&](NodeId task, CallId call, NodeListId nodes, const SampledTimes& sample) {
        const Nanos time = time_in(sample, metric->activities);
        if (time == 0 || relations[call] == Relation::none || !matcher.focus_of(task)) return;
        for (const RefinementId line : refinements.refinements(nodes))
            times[static_cast<std::size_t>(relations[call])][lines[line]] += time;
    });
    for (const auto& by_line : times) {
        const auto best = std::ranges::max_element(by_line, {}, [](const auto& entry) { return entry.second; });
        if (best != by_line.end()) return {best->first, &by_line != &times.front()};
    }
    fail("no sample of {} in {} has a source line. Compiled code needs debug information (-g) for that",
         store.metrics[selection.metric].name, subject);
}

std::string find_source_name(const Store& store, const std::string& tail) {
    const NodeId top = source_root(store);
    const Path path = resolve_tails(store.resources, Focus::of(source_hierarchy, {tail})).path(source_hierarchy);
    if (!store.resources.find(top, path) || is_stand_in(tail)) fail("no file named {} has been sampled", tail);
    return path.front();
}

SourceFile kept_source(const Store& store, const std::string& name) {
    if (const SourceFile* const kept = store.sources.find(name)) return *kept;
    return {.name = name,
            .note = "the run has not kept it. It keeps the hottest files, unless it has --no-source or is killed"};
}

void apply_source_path(SourceFile& file) {
    const char* const folders = std::getenv("PLEAT_SOURCE_PATH");
    const auto found =
        folders && file.state != SourceFile::State::current ? find_tail(folders, file.name) : std::nullopt;
    if (!found) return;
    try {
        std::string text = read_whole_file(*found, SourceFile::largest_text);
        if (file.state != SourceFile::State::missing && text == file.text) return;
        file.text = std::move(text);
        file.state = SourceFile::State::unchecked;
        file.note = fmt::format("it is {}, from PLEAT_SOURCE_PATH", found->string());
    } catch (const Error& error) {
        file.note += fmt::format("; {}", error.what());
    }
}

} // namespace pleat
