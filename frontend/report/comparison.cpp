#include "frontend/report/comparison.hpp"

#include "common/text.hpp"
#include "frontend/report/exports.hpp"
#include "frontend/report/presentation.hpp"

#include <cmath>
#include <fmt/core.h>

namespace pleat {
namespace {

constexpr std::size_t most_parts_shown = 15;
constexpr int widest_table = 140;

bool is_sampled_everywhere(const Metric& metric) { return metric.name == "cpu" || metric.name == "cpu_inclusive"; }

std::string change_text(std::optional<double> before, std::optional<double> after) {
    if (!before || !after) return {};
    if (*before == *after) return "same";
    if (*before == 0) return "new";
    const double percent = 100 * (*after - *before) / std::abs(*before);
    return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 0.1 ? 4 : 1);
}

/// What the hosts of a run say of themselves under this key.
std::vector<std::string> host_facts(const Store& store, const std::string& key) {
    std::set<std::string> values;
    for (const auto& [subject, facts] : store.facts)
        if (subject.starts_with("Machine/") && facts.contains(key)) values.insert(facts.at(key));
    return {values.begin(), values.end()};
}

} // namespace

Comparison::Comparison(const Store& before, const Store& after) : runs_{&before, &after} {
    std::map<std::string, std::map<Focus, Sides>> by_metric;
    for (std::size_t side = 0; side < runs_.size(); ++side) {
        const Store& store = *runs_[side];
        for (HistogramId id = 0; id < store.infos().size(); ++id) {
            const HistogramInfo& info = store.infos()[id];
            if (info.focus[root::machine] == root::machine && info.focus[root::process] == root::process &&
                store.data(id).last_bucket() >= 0)
                by_metric[store.metrics[info.metric].name][store.resources.focus(info.focus)][side] = id;
        }
    }
    for (const Store* store : runs_)
        for (const Metric& metric : store->metrics.all()) {
            const auto rows = by_metric.extract(metric.name);
            if (!rows) continue;
            Group& group = groups_.emplace_back(Group{&metric});
            for (const auto& [focus, sides] : rows.mapped()) {
                const Row row{focus, sides, figure(sides, 1).value_or(0) - figure(sides, 0).value_or(0)};
                if (focus == Focus{})
                    group.whole = row;
                else
                    group.parts.push_back(row);
            }
            std::stable_sort(group.parts.begin(), group.parts.end(),
                             [](const Row& a, const Row& b) { return std::abs(a.change) > std::abs(b.change); });
        }
}

std::optional<double> Comparison::figure(const Sides& sides, std::size_t side) const {
    const std::size_t known = sides[side] ? side : 1 - side;
    const Store& store = *runs_[known];
    const HistogramInfo& info = store.infos()[*sides[known]];
    const Metric& metric = store.metrics[info.metric];
    if (!sides[side]) {
        if (store.resources.focus(info.focus) == Focus{}) return std::nullopt;
        // Every procedure is sampled, and every instruction traced, so one that is absent had none.
        const bool complete = is_sampled_everywhere(metric) ? runs_[side]->find({metric::cpu}).has_value()
                                                            : metric.name == "instructions" && runs_[side]->opcodes;
        return complete ? std::optional(0.0) : std::nullopt;
    }
    const Histogram& histogram = store.data(*sides[side]);
    return metric.kind == MetricKind::level ? histogram.mean() : histogram.total();
}

Marks Comparison::marks(const Sides& sides) const {
    Marks all = 0;
    for (std::size_t side = 0; side < sides.size(); ++side)
        if (sides[side]) all |= runs_[side]->infos()[*sides[side]].marks;
    return all;
}

std::vector<std::string> Comparison::cells(const Metric& metric, const Row& row, const std::string& name) const {
    const auto shown = [&](std::size_t side) -> std::string {
        if (!row.sides[side]) return figure(row.sides, side) ? "0" : "not measured";
        const Histogram& histogram = runs_[side]->data(*row.sides[side]);
        return metric.kind == MetricKind::level ? value_text(metric, histogram.mean()) : total_text(metric, histogram);
    };
    std::string remarks = marks_text(marks(row.sides));
    for (std::size_t side = 0; side < runs_.size(); ++side) {
        const auto cpu = runs_[side]->find({metric::cpu});
        if (!cpu || !row.sides[side]) continue;
        const Nanos measured = runs_[side]->data(*row.sides[side]).measured();
        if (runs_[side]->data(*cpu).measured() - measured > std::max(measured / 10, 100 * millisecond))
            remarks += fmt::format("{}{} covers only {}", remarks.empty() ? "" : ", ", side == 0 ? "before" : "after",
                                   duration_text(to_seconds(measured)));
    }
    return {name, shown(0), shown(1), change_text(figure(row.sides, 0), figure(row.sides, 1)), remarks};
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
                                   printable(runs_[0]->title), printable(after_name), printable(runs_[1]->title));
    const std::vector<std::string> hardware = hardware_changes();
    if (!hardware.empty()) text += "\nThe hardware differs\n";
    for (const std::string& change : hardware) text += "  " + printable(change) + "\n";

    const auto table_with_heading = [] {
        Table table("nrrrl");
        table.add({"", "before", "after", "change"});
        return table;
    };
    Table whole = table_with_heading();
    const double before = to_seconds(runs_[0]->complete()), after = to_seconds(runs_[1]->complete());
    whole.add({"elapsed", duration_text(before), duration_text(after), change_text(before, after)});
    for (const Group& group : groups_)
        if (group.whole) whole.add(cells(*group.metric, *group.whole, group.metric->name));
    text += "\nWhole program\n" + whole.text(0);

    for (const Group& group : groups_) {
        if (group.parts.empty()) continue;
        Table table = table_with_heading();
        const std::size_t shown = all ? group.parts.size() : std::min(group.parts.size(), most_parts_shown);
        for (const Row& row : std::span(group.parts).first(shown))
            table.add(cells(*group.metric, row, row.focus.brief_name()));
        if (shown < group.parts.size()) table.add({fmt::format("and {} more (--all)", group.parts.size() - shown)});
        text += "\n" + printable(group.metric->name) + "\n" + table.text(all ? 0 : widest_table);
    }
    return text;
}

std::string Comparison::json() const {
    std::vector<std::string> entries, hardware;
    const auto add = [&](const Metric& metric, const Row& row) {
        const auto number = [&](std::size_t side) {
            if (row.sides[side] && metric.kind == MetricKind::rate)
                return json_total(metric, runs_[side]->data(*row.sides[side]));
            return json_number(figure(row.sides, side));
        };
        entries.push_back(fmt::format(
            R"({{"metric": {}, "resource": {}, "before": {}, "after": {}, "estimated": {}, "partial": {}}})",
            json_string(metric.name), json_string(row.focus.name()), number(0), number(1),
            (marks(row.sides) & estimated) != 0, (marks(row.sides) & partial) != 0));
    };
    for (const Group& group : groups_) {
        if (group.whole) add(*group.metric, *group.whole);
        for (const Row& row : group.parts) add(*group.metric, row);
    }
    for (const std::string& change : hardware_changes()) hardware.push_back(json_string(change));
    return fmt::format("{{\"format\": 1, \"hardware_changes\": [{}],\n \"histograms\": [\n  {}]}}\n",
                       joined(hardware, ", "), joined(entries, ",\n  "));
}

} // namespace pleat
