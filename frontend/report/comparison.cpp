#include "frontend/report/comparison.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"
#include "frontend/report/json.hpp"
#include "frontend/report/presentation.hpp"
#include "frontend/store/lasting_names.hpp"

#include <cmath>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace pleat {
namespace {

constexpr std::size_t most_parts_shown = 15;
constexpr int widest_table = 140;

bool covers_all_tasks(const FocusNodes& focus) {
    return focus[root::machine] == root::machine && focus[root::process] == root::process;
}

std::string change_text(std::optional<double> before, std::optional<double> after, double error = 0) {
    if (!before || !after) return {};
    if (*before == *after) return "same";
    if (std::abs(*after - *before) <= error) return "within error";
    if (*before == 0) return "new";
    if (error > 0)
        return (*after > *before ? "+" : "") +
               percent_text((*after - *before) / std::abs(*before), {error / std::abs(*before)});
    const double percent = 100 * (*after - *before) / std::abs(*before);
    return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 0.1 ? 4 : 1);
}

/// What the hosts of a run say of themselves under this key.
std::vector<std::string> host_facts(const Store& store, const std::string& key) {
    std::set<std::string> values;
    for (const auto& [subject, facts] : store.facts())
        if (subject.starts_with("Machine/") && facts.contains(key)) values.insert(facts.at(key));
    return {values.begin(), values.end()};
}

} // namespace

Comparison::Comparison(const Store& before, const Store& after, Listing listing)
    : runs_{&before, &after}, listing_(listing) {
    std::map<std::string, std::map<Focus, Sides>> by_metric;
    for (std::size_t side = 0; side < runs_.size(); ++side) {
        const Store& store = *runs_[side];
        for (const Hierarchy& hierarchy : store.hierarchies().all())
            if (!hierarchies_.find(hierarchy.name))
                hierarchies_.declare({.name = hierarchy.name, .flat = hierarchy.flat, .of_files = hierarchy.of_files});
        const auto task_names = lasting_task_names(store.resources);
        for (const HistogramId id : listed_histograms(store, 0, listing)) {
            const HistogramInfo& info = store.infos()[id];
            if (listing == Listing::all && !covers_all_tasks(info.focus)) continue;
            Focus focus = store.resources.focus(info.focus);
            NodeId task = info.focus[root::process];
            for (auto name = focus.process.rbegin(); name != focus.process.rend(); ++name) {
                *name = task_names.at(task);
                task = store.resources[task].parent;
            }
            by_metric[store.metrics[info.metric].name][focus][side] = id;
        }
    }
    std::array errors{HistogramErrors(before), HistogramErrors(after)};
    for (const Store* store : runs_)
        for (const Metric& metric : store->metrics.all()) {
            const auto rows = by_metric.extract(metric.name);
            if (!rows) continue;
            Group& group = groups_.emplace_back(Group{&metric});
            for (const auto& [focus, sides] : rows.mapped()) {
                const Row row = make_row(focus, sides, errors);
                if (focus == Focus{})
                    group.whole = row;
                else
                    group.parts.push_back(row);
            }
            std::ranges::stable_sort(group.parts, std::greater(), [](const Row& row) {
                return std::pair(row.is_significant(), std::abs(row.change()));
            });
        }
}

Comparison::Row Comparison::make_row(const Focus& focus, const Sides& sides, std::span<HistogramErrors> errors) const {
    Row row{focus, sides};
    for (std::size_t side = 0; side < sides.size(); ++side) {
        if (const std::optional<HistogramId> id = sides[side]) {
            const Store& store = *runs_[side];
            const Histogram& histogram = store.data(*id);
            if (histogram.weight() == 0) continue;
            const bool is_rate = histogram.kind() == MetricKind::rate;
            row.figures[side] = is_rate ? histogram.total() : histogram.mean();
            row.errors[side] = is_rate ? errors[side].of_total(*id) : errors[side].of_mean(*id);
        } else if (const HistogramKey& key = runs_[1 - side]->infos()[sides[1 - side].value_or(0)];
                   is_zero_if_absent(key, side)) {
            row.figures[side] = 0;
            row.errors[side] = errors[side].of_unseen(key.metric);
        }
    }
    return row;
}

// Every procedure is sampled, and every instruction traced.
bool Comparison::is_zero_if_absent(const HistogramKey& key, std::size_t side) const {
    if (key.focus == whole_program || !covers_all_tasks(key.focus)) return false;
    if (key.metric == metric::instructions) return runs_[side]->traces_instructions();
    const Store& other = *runs_[1 - side];
    if (key.focus.refinement != unrefined) {
        const Selection selection{key.metric, other.resources.focus(key.focus)};
        return listing_ == Listing::named && sampled_metric(*runs_[side], selection).has_value();
    }
    const bool is_complete =
        key.metric <= metric::cpu_inclusive || (listing_ == Listing::named && sampled_metric(key.metric));
    return is_complete && runs_[side]->find({metric::cpu}).has_value();
}

std::vector<std::string> Comparison::grown_by_more_than(double share) const {
    std::vector<std::string> grown;
    const auto check = [&](const Metric& metric, const Row& row) {
        const std::string name =
            row.focus == Focus{} ? metric.name : metric.name + "@" + row.focus.brief_name(hierarchies_);
        const auto [before, after] = row.figures;
        if (!before || !after) fail("--fail-above: {} was measured in only one of the runs", name);
        if (row.change() - row.error() > share * std::abs(*before))
            grown.push_back(fmt::format("{} ({})", name, change_text(before, after, row.error())));
    };
    for (const Group& group : groups_) {
        if (group.whole) check(*group.metric, *group.whole);
        for (const Row& row : group.parts) check(*group.metric, row);
    }
    return grown;
}

Marks Comparison::marks(const Sides& sides) const {
    Marks all = 0;
    for (std::size_t side = 0; side < sides.size(); ++side)
        if (sides[side]) all |= runs_[side]->infos()[*sides[side]].marks;
    return all;
}

std::vector<std::string> Comparison::cells(const Metric& metric, const Row& row, const std::string& name) const {
    const auto shown = [&](std::size_t side) -> std::string {
        if (!row.sides[side]) return row.figures[side] ? "0" : "not measured";
        if (!row.figures[side]) return "no values";
        const Histogram& histogram = runs_[side]->data(*row.sides[side]);
        const Margin margin{row.errors[side]};
        return metric.kind != MetricKind::rate ? value_text(metric, histogram.mean(), margin)
                                               : total_text(metric, histogram, margin);
    };
    std::string remarks = marks_text(marks(row.sides));
    for (std::size_t side = 0; side < runs_.size(); ++side) {
        const auto cpu = runs_[side]->find({metric::cpu});
        if (!cpu || !row.sides[side] || !row.focus.process.empty()) continue;
        const Nanos measured = runs_[side]->data(*row.sides[side]).measured();
        if (runs_[side]->data(*cpu).measured() - measured > std::max(measured / 10, 100 * millisecond))
            remarks += fmt::format("{}{} covers only {}", remarks.empty() ? "" : ", ", side == 0 ? "before" : "after",
                                   duration_text(to_seconds(measured)));
    }
    return {name, shown(0), shown(1), change_text(row.figures[0], row.figures[1], row.error()), remarks};
}

std::vector<std::string> Comparison::hardware_changes() const {
    std::vector<std::string> changes;
    for (const char* key : {"architecture", "caches"}) {
        const auto before = host_facts(*runs_[0], key), after = host_facts(*runs_[1], key);
        if (before != after)
            changes.push_back(fmt::format("{}: {} before, {} after", key, listed(before), listed(after)));
    }
    return changes;
}

std::string Comparison::text(const std::string& before_name, const std::string& after_name, bool all) const {
    std::string text = fmt::format("before  {}: {}\nafter   {}: {}\n", printable(before_name),
                                   printable(runs_[0]->title()), printable(after_name), printable(runs_[1]->title()));
    const std::vector<std::string> hardware = hardware_changes();
    if (!hardware.empty()) text += "\nThe hardware differs\n";
    for (const std::string& change : hardware) text += "  " + printable(change) + "\n";

    const auto table_with_heading = [] {
        Table table("nrrrl");
        table.add({"", "before", "after", "change"});
        return table;
    };
    Table whole = table_with_heading();
    const auto elapsed = [](const Store* run) {
        return to_seconds(run->stretch().overlap({0, run->complete()}).length());
    };
    const double before = elapsed(runs_[0]), after = elapsed(runs_[1]);
    whole.add({"elapsed", duration_text(before), duration_text(after), change_text(before, after)});
    for (const Group& group : groups_)
        if (group.whole) whole.add(cells(*group.metric, *group.whole, group.metric->name));
    text += "\nWhole program\n" + whole.text(0);

    for (const Group& group : groups_) {
        if (group.parts.empty()) continue;
        Table table = table_with_heading();
        const std::size_t shown = all ? group.parts.size() : std::min(group.parts.size(), most_parts_shown);
        for (const Row& row : std::span(group.parts).first(shown))
            table.add(cells(*group.metric, row, row.focus.brief_name(hierarchies_)));
        if (shown < group.parts.size()) table.add({fmt::format("and {} more (--all)", group.parts.size() - shown)});
        text += "\n" + printable(group.metric->name) + "\n" + table.text(all ? 0 : widest_table);
    }
    return text;
}

std::string Comparison::json() const {
    std::vector<std::string> entries;
    const auto add = [&](const Metric& metric, const Row& row) {
        const auto figure = [&](std::size_t side) {
            if (row.sides[side] && metric.kind == MetricKind::rate)
                return json_total(metric, runs_[side]->data(*row.sides[side]));
            return json_number(row.figures[side].value_or(NAN));
        };
        constexpr std::size_t members = 9;
        Json entry = json_object(members);
        entry["metric"] = metric.name;
        entry["resource"] = row.focus.name(hierarchies_);
        entry["before"] = figure(0);
        entry["after"] = figure(1);
        entry["estimated"] = (marks(row.sides) & estimated) != 0;
        entry["partial"] = (marks(row.sides) & partial) != 0;
        entry["before_error"] = json_number(row.errors[0]);
        entry["after_error"] = json_number(row.errors[1]);
        entry["significant"] = row.is_significant();
        entries.push_back(one_line(entry));
    };
    for (const Group& group : groups_) {
        if (group.whole) add(*group.metric, *group.whole);
        for (const Row& row : group.parts) add(*group.metric, row);
    }
    const Json head{{"format", 1}, {"hardware_changes", hardware_changes()}};
    return fmt::format("{{{},\n \"histograms\": [\n  {}]}}\n", members_of(head), joined(entries, ",\n  "));
}

} // namespace pleat
