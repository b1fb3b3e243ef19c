#include "frontend/report/summary.hpp"

#include "common/model/not_sampled.hpp"
#include "common/text/text.hpp"
#include "frontend/report/code_tables.hpp"
#include "frontend/report/stack_tables.hpp"
#include "frontend/report/trace_report.hpp"
#include "frontend/store/sampling_errors.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

constexpr const char* not_measured = "not measured";
constexpr int sparkline_columns = 20;
constexpr Nanos recent_time = second / 2;
/// Rows for each metric, where the user has named that many histograms one by one.
constexpr std::size_t most_named = 50;
constexpr std::size_t most_status_histograms = 4;
/// A place is listed if threads wait there for one part in this many of the time measured.
constexpr Nanos wait_worth_listing = 20;
/// From this share of the processor time in code without names, the summary says how to get them.
constexpr double nameless_worth_a_hint = 0.2;

bool is_measured(const Store& store, HistogramId id, std::size_t phase) {
    return store.infos()[id].serial != 0 && store.data(id, phase).last_bucket() >= 0;
}

/// It was asked for, and every place that it covers was refused or one was withheld.
bool is_denied(const Store& store, HistogramId id) {
    return store.infos()[id].serial != 0 && store.data(id).last_bucket() < 0 &&
           (store.infos()[id].marks & (partial | withheld));
}

void sort_by_total(const Store& store, std::vector<HistogramId>& ids, std::size_t phase) {
    std::vector<std::pair<double, HistogramId>> ranked;
    for (const HistogramId id : ids) ranked.emplace_back(-store.data(id, phase).total(), id);
    std::sort(ranked.begin(), ranked.end());
    std::transform(ranked.begin(), ranked.end(), ids.begin(), [](const auto& one) { return one.second; });
}

Nanos length_of(const Store& store, const Phase& phase) {
    return phase.span.overlap(store.stretch()).overlap({0, store.complete()}).length();
}

/// As short as it can be while it is still clear.
std::string label(const Store& store, HistogramId id) {
    FocusNodes rest = store.infos()[id].focus;
    const NodeId procedure = rest[root::procedure];
    rest[root::procedure] = root::procedure;
    if (rest != whole_program) {
        const int rank = store.resources[rest[root::process]].rank;
        const std::string& title = store.resources.title(rest[root::process]);
        return store.resources.brief_name(store.resources.focus(store.infos()[id].focus)) +
               (rank < 0 ? "" : fmt::format(" (rank {})", rank)) + (title.empty() ? "" : " (" + title + ")");
    }
    return procedure == root::procedure ? "whole program" : store.resources.procedure_label(procedure);
}

/// Builds the parts of a summary or report, with at most `most_` rows for each thing that is listed.
class Parts {
public:
    Parts(const Store& store, std::size_t phase, int columns, std::size_t most)
        : store_(store), phase_(phase), columns_(columns), most_(most), stacks_(store, phase), errors_(store, phase),
          first_bucket_(store.phases()[phase].bucket_at(store.stretch().begin)),
          last_bucket_(store.phases()[phase].bucket_at(std::min(store.stretch().end, store.complete()) - 1)) {}

    std::string whole_program() {
        Table table = histogram_table();
        for (MetricId id = 0; id < store_.metrics.all().size(); ++id) {
            const auto found = store_.find({id});
            if (!found || !is_measured(store_, *found, phase_)) continue;
            if (id == metric::cpu || store_.data(*found, phase_).total() != 0) add_row(table, *found, "");
        }
        return part("Whole program", table) + why_io_is_withheld();
    }

    bool is_unnamed(NodeId procedure) const { return store_.resources[procedure].code.form == CodeKind::Form::unnamed; }

    std::string hottest() {
        const std::vector<HistogramId> ranked = ranked_procedures(store_, metric::cpu, phase_);
        const auto is_sampled = [&](HistogramId id) { return label(store_, id) != not_sampled; };
        if (std::none_of(ranked.begin(), ranked.end(), is_sampled)) return {};
        double all = 0, nameless = 0;
        Marks marks = 0;
        for (const HistogramId id : ranked) {
            all += store_.data(id, phase_).total();
            if (is_unnamed(procedure_of(id))) nameless += store_.data(id, phase_).total();
            marks |= store_.infos()[id].marks;
        }
        Table table("rrrnl");
        table.add({"share", "cpu", "inclusive", "procedure"});
        for (const HistogramId id : std::span(ranked).first(std::min(most_, ranked.size()))) {
            const Histogram& own = store_.data(id, phase_);
            const auto inclusive = store_.find({metric::cpu_inclusive, store_.infos()[id].focus});
            table.add({percent_text(own.total() / all, {errors_.of_total(id) / all, false}), total_of(id),
                       inclusive ? total_of(*inclusive) : "", label_with_caller(id), sparkline_of(id)});
            shown_.insert(id);
        }
        const std::string text =
            part(marks ? "Hottest procedures (" + marks_text(marks) + ")" : "Hottest procedures", table);
        if (const auto python = stacks_.python_functions(most_))
            return text + part("Python functions (estimated)", *python);
        if (nameless < nameless_worth_a_hint * all) return text;
        return text + "  FILE+0x… is stripped code. For its names, install that file's debug symbols (-dbgsym).\n";
    }

    std::string waits() {
        const Nanos length = length_of(store_, store_.phases()[phase_]);
        const auto table = stacks_.waits(most_ / 2, std::max(length / wait_worth_listing, 20 * millisecond));
        return table ? part("Where threads wait (estimated)", *table) : "";
    }

    /// Processor time by the name of the process, where there are several.
    std::string programs() const {
        struct Program {
            double cpu = 0;
            int processes = 0;
            bool merged = false; ///< so there were more processes
            Marks marks = 0;
        };
        std::map<std::string, Program> by_name;
        double all = 0;
        for (const HistogramId id : store_.select({metric::cpu, {.process = {std::string(each_child)}}})) {
            if (!is_measured(store_, id, phase_)) continue;
            const NodeId process = store_.infos()[id].focus[root::process];
            Program& program = by_name[store_.resources.program_name(process)];
            program.cpu += store_.data(id, phase_).total();
            all += store_.data(id, phase_).total();
            ++program.processes;
            program.merged |= store_.resources[process].system_id == 0;
            program.marks |= store_.infos()[id].marks;
        }
        if (by_name.size() < 2 || all == 0) return {};
        std::vector<std::pair<std::string, Program>> ranked(by_name.begin(), by_name.end());
        std::stable_sort(ranked.begin(), ranked.end(), [](auto& a, auto& b) { return a.second.cpu > b.second.cpu; });
        Table table("rrrnl");
        table.add({"share", "cpu", "processes", "program"});
        bool any_merged = false;
        for (const auto& [name, program] : std::span(ranked).first(std::min(most_, ranked.size()))) {
            any_merged |= program.merged;
            table.add({fmt::format("{:.1f}%", 100 * program.cpu / all), duration_text(program.cpu),
                       grouped(program.processes) + (program.merged ? "+" : ""), name, marks_text(program.marks)});
        }
        return part("Programs", table) +
               (any_merged ? "  + means more processes than that: the briefest were merged, and count as one.\n" : "");
    }

    /// The busiest hosts, where there are several, the busiest ranks, and the busiest of the processes with titles.
    std::string hosts_and_ranks() {
        std::vector<HistogramId> hosts, ranks, titled;
        for (const HistogramId id : store_.select({metric::cpu, {.machine = {std::string(each_child)}}}))
            if (store_.resources[root::machine].children.size() > 1) hosts.push_back(id);
        for (const HistogramId id : store_.select({metric::cpu, {.process = {std::string(each_child)}}})) {
            const NodeId process = store_.infos()[id].focus[root::process];
            if (store_.resources[process].rank >= 0)
                ranks.push_back(id);
            else if (!store_.resources.title(process).empty())
                titled.push_back(id);
        }
        const auto busiest = [this](const std::string& heading, std::vector<HistogramId>& ids) {
            Table table = histogram_table();
            add_rows(table, ids, most_);
            return ids.empty() ? "" : part(heading, table);
        };
        return busiest("Hosts", hosts) + busiest("Ranks", ranks) + busiest("Processes", titled);
    }

    std::string selected(const std::string& heading, const std::vector<Selection>& selections) {
        // One list for each metric, so that many selections make no longer a table than one with many histograms.
        std::vector<MetricId> metrics;
        std::map<MetricId, std::set<HistogramId>> histograms;
        for (const Selection& selection : selections) {
            if (!histograms.contains(selection.metric)) metrics.push_back(selection.metric);
            const std::vector<HistogramId> ids = store_.select(selection);
            histograms[selection.metric].insert(ids.begin(), ids.end());
        }
        Table table = histogram_table();
        bool any = false;
        for (const MetricId id : metrics) {
            std::vector<HistogramId> ids(histograms[id].begin(), histograms[id].end());
            any |= !ids.empty();
            add_rows(table, ids, std::max(most_, std::min(selections.size(), most_named)));
        }
        return any ? part(heading, table) : "";
    }

    /// Whatever has not been shown, but for the sampled procedures.
    std::string the_rest() {
        std::map<MetricId, std::vector<HistogramId>> by_metric;
        const bool one_host = store_.resources[root::machine].children.size() <= 1;
        for (HistogramId id = 0; id < store_.infos().size(); ++id) {
            const HistogramInfo& info = store_.infos()[id];
            const bool sampled = info.metric <= metric::cpu_inclusive &&
                                 info.focus[root::procedure] != root::procedure && info.focus.refinement == unrefined;
            if (!sampled && !shown_.contains(id) && !(one_host && info.focus[root::machine] != root::machine) &&
                store_.data(id, phase_).total() != 0)
                by_metric[info.metric].push_back(id);
        }
        Table table = histogram_table();
        for (auto& [id, histograms] : by_metric) add_rows(table, histograms, most_);
        return by_metric.empty() ? "" : part("In detail", table);
    }

    /// The percentiles of the distributions that have been shown.
    std::string distributions() const {
        Table table("lnr" + std::string(reported_percentiles.size() + 1, 'r'));
        std::vector<std::string> heading{"metric", "", "count"};
        for (const double percent : reported_percentiles) heading.push_back(fmt::format("p{}", percent));
        heading.emplace_back("max");
        table.add(heading);
        bool any = false;
        for (const HistogramId id : shown_) {
            const Histogram& histogram = store_.data(id, phase_);
            const Distribution values = histogram.distribution();
            if (values.count() == 0) continue;
            const Metric& measured = store_.metrics[store_.infos()[id].metric];
            const auto at = [&](double percent) {
                return value_text(measured, histogram.in_units(values.percentile(percent)));
            };
            std::vector<std::string> row{measured.name, label(store_, id),
                                         grouped(static_cast<std::int64_t>(values.count()))};
            for (const double percent : reported_percentiles) row.push_back(at(percent));
            row.push_back(at(100));
            table.add(row);
            any = true;
        }
        return any ? part("Distributions", table) : "";
    }

    std::string findings() const {
        std::string text;
        int number = 0;
        for (const Finding& finding : store_.findings())
            text += fmt::format("  {}. {} {:.0f}%: {}\n", ++number, printable(finding.hypothesis), 100 * finding.share,
                                printable(finding.text));
        if (text.empty() && !store_.search().empty()) text = "  No bottleneck was found.\n";
        return text.empty() ? "" : "\nFindings\n" + text;
    }

private:
    static Table histogram_table() {
        Table table("lnrrll");
        table.add({"metric", "", "total", "mean"});
        return table;
    }

    std::string why_io_is_withheld() const {
        std::vector<std::string> unnamed, options, uncountable;
        for (const MetricId id : {metric::io_ops, metric::io_bytes}) {
            const auto whole = store_.find({id});
            if (!whole || !(store_.infos()[*whole].marks & withheld)) continue;
            const std::string& name = store_.metrics[id].name;
            const bool named = std::ranges::count(store_.named(), Selection{id}) > 0;
            (named ? uncountable : unnamed).push_back(name);
            if (!named) options.push_back("--metric " + name);
        }
        if (!uncountable.empty())
            return fmt::format("  Not measured: {}, as some calls cannot be counted, such as io_uring's and Go's.\n",
                               listed(uncountable));
        if (unnamed.empty()) return {};
        return fmt::format("  Not measured: {}, as the kernel does not count calls such as send and recv.\n"
                           "  Add {} to count them with probes.\n",
                           listed(unnamed), joined(options, " "));
    }

    NodeId procedure_of(HistogramId id) const { return store_.infos()[id].focus[root::procedure]; }

    std::string label_with_caller(HistogramId id) {
        const NodeId procedure = procedure_of(id);
        const auto caller = is_unnamed(procedure) ? stacks_.named_caller(procedure) : std::nullopt;
        return label(store_, id) + (caller ? " ← " + store_.resources[*caller].name : "");
    }

    std::string part(const std::string& heading, const Table& table) const {
        return "\n" + heading + "\n" + table.text(columns_);
    }

    std::string total_of(HistogramId id) {
        return total_text(store_.metrics[store_.infos()[id].metric], store_.data(id, phase_), {errors_.of_total(id)});
    }

    std::string sparkline_of(HistogramId id) {
        if (store_.infos()[id].marks & total_only) return {};
        return sparkline(store_.data(id, phase_), first_bucket_, last_bucket_, sparkline_columns,
                         errors_.precision(id));
    }

    void add_row(Table& table, HistogramId id, const std::string& name) {
        const Metric& measured = store_.metrics[store_.infos()[id].metric];
        const Histogram& histogram = store_.data(id, phase_);
        if (is_measured(store_, id, phase_) && histogram.weight() == 0)
            table.add({measured.name, name, "no values"});
        else if (is_measured(store_, id, phase_))
            table.add(
                {measured.name, name, total_of(id),
                 value_text(measured, histogram.mean(), {errors_.of_mean(id), measured.kind == MetricKind::level}),
                 sparkline_of(id), marks_text(store_.infos()[id].marks)});
        else
            table.add({measured.name, name, not_measured});
        shown_.insert(id);
    }

    void add_rows(Table& table, std::vector<HistogramId>& ids, std::size_t most) {
        std::erase_if(ids, [&](HistogramId id) { return !is_measured(store_, id, phase_) && !is_denied(store_, id); });
        sort_by_total(store_, ids, phase_);
        for (const HistogramId id : std::span(ids).first(std::min(most, ids.size())))
            add_row(table, id, label(store_, id));
        if (ids.size() > most) table.add({"", fmt::format("and {} more", ids.size() - most)});
    }

    const Store& store_;
    std::size_t phase_;
    int columns_;
    std::size_t most_;
    StackTables stacks_;
    HistogramErrors errors_;
    int first_bucket_;
    int last_bucket_;
    std::set<HistogramId> shown_;
};

/// What the whole program's means are taken over. The run is longer, by the time that pleat takes to start and end.
Nanos time_measured(const Store& store) {
    for (const MetricId id : {metric::cpu, metric::instructions})
        if (const auto whole = store.find({id}); whole && is_measured(store, *whole, 0))
            return store.data(*whole).measured();
    return store.complete();
}

/// The mean over the last half second or so that is complete.
double recent_value(const Store& store, const Histogram& histogram) {
    const Phase& run = store.phases().front();
    const int first = run.bucket_at(store.complete() - recent_time);
    return mean_of_buckets(histogram, first, run.bucket_at(store.complete() - 1)).value_or(0);
}

std::string status_heading(const Store& store) {
    std::string text = fmt::format(" pleat {:.0f} s ", to_seconds(store.complete()));
    for (const MetricId id : {metric::cpu, metric::sync_wait, metric::io_wait, metric::memory}) {
        const auto found = store.find({id});
        if (!found) continue;
        const double value = recent_value(store, store.data(*found));
        text += fmt::format(" {} {}{} ", store.metrics[id].name, store.infos()[*found].marks & estimated ? "~" : "",
                            id == metric::memory ? value_text(store.metrics[id], value) : fmt::format("{:.2f}", value));
        if (id == metric::cpu && (store.infos()[*found].marks & partial)) text += "(partial) ";
    }
    return text;
}

std::string status_hottest(const Store& store) {
    if (!store.findings().empty()) return store.findings().front().text;
    const std::vector<HistogramId> ranked = ranked_procedures(store, metric::cpu);
    double all = 0;
    for (const HistogramId id : ranked) all += store.data(id).total();
    std::vector<std::string> hottest;
    for (const HistogramId id : std::span(ranked).first(std::min<std::size_t>(3, ranked.size())))
        hottest.push_back(fmt::format("{} ~{:.0f}%",
                                      shortened(store.resources[store.infos()[id].focus[root::procedure]].name, 30),
                                      100 * store.data(id).total() / all));
    return hottest.empty() ? "" : "hottest: " + joined(hottest, ", ");
}

} // namespace

std::vector<HistogramId> ranked_procedures(const Store& store, MetricId metric, std::size_t phase) {
    std::vector<HistogramId> ids;
    for (HistogramId id = 0; id < store.infos().size(); ++id) {
        const HistogramInfo& info = store.infos()[id];
        const NodeId procedure = info.focus[root::procedure];
        if (info.metric == metric && info.focus == FocusNodes{{root::machine, root::process, procedure}} &&
            procedure != root::procedure && !store.resources[procedure].library && store.data(id, phase).total() > 0)
            ids.push_back(id);
    }
    sort_by_total(store, ids, phase);
    return ids;
}

std::string summary(const Store& store, const std::string& recording, int columns) {
    Parts parts(store, 0, columns, 10);
    std::string text =
        fmt::format("pleat: {} measured{}\n", duration_text(to_seconds(time_measured(store))),
                    recording.empty() ? "" : "; for more, pleat report " + printable(shell_quoted(recording)));
    text += parts.whole_program();
    text += parts.hosts_and_ranks();
    text += parts.programs();
    text += parts.hottest();
    text += hottest_lines_and_loops(store, 0, columns, 6);
    text += parts.waits();
    text += trace_summary(store, 0, columns, 10);
    text += parts.selected("Asked for", store.named());
    text += parts.distributions();
    return text + parts.findings();
}

std::string selections_summary(const Store& store, const std::string& heading, const std::vector<Selection>& selections,
                               int columns) {
    return Parts(store, 0, columns, 10).selected(heading, selections);
}

std::string text_report(const Store& store, std::size_t phase, Listing listing) {
    const Phase& shown = store.phases()[phase];
    const auto length = [&](const Phase& one) { return to_seconds(length_of(store, one)); };
    std::string text = fmt::format("{}\n{}: {} in buckets of {}\n", printable(store.title()),
                                   store.is_limited() ? fmt::format("from {} s", to_seconds(store.stretch().begin))
                                                      : printable(shown.name),
                                   duration_text(length(shown)), duration_text(to_seconds(shown.width)));
    if (listing == Listing::named) {
        Parts named(store, phase, 0, Store::most_histograms);
        text += named.selected("Asked for", store.named());
        return text + named.distributions();
    }
    Parts parts(store, phase, 0, 40);
    text += parts.whole_program();
    text += parts.hosts_and_ranks();
    text += parts.programs();
    text += parts.hottest();
    text += hottest_lines_and_loops(store, phase, 0, 40);
    text += parts.waits();
    text += trace_summary(store, phase, 0, 40);
    text += parts.selected("Asked for", store.named());
    text += parts.the_rest();
    text += parts.distributions();
    text += parts.findings();
    if (store.phases().size() > 1) {
        Table table("nrr");
        table.add({"name", "start", "length"});
        for (const Phase& one : std::span(store.phases()).subspan(1))
            table.add({one.name, duration_text(to_seconds(one.span.begin)), duration_text(length(one))});
        text += "\nPhases\n" + table.text(0);
    }
    if (!store.notices().empty()) text += "\nNotices\n";
    for (const std::string& notice : store.notices()) text += "  " + printable(notice) + "\n";
    return text;
}

std::vector<std::string> live_status(const Store& store, int columns) {
    std::vector<HistogramId> ids;
    for (const Selection& selection : store.named()) {
        if (ids.size() >= most_status_histograms) break;
        for (const HistogramId id : store.select(selection)) ids.push_back(id);
    }
    for (const MetricId id : {metric::instructions, metric::cpu})
        if (const auto whole = store.find({id}); whole && ids.empty()) ids.push_back(*whole);
    ids.resize(std::min(ids.size(), most_status_histograms));

    Table table("lnrrll");
    const int last = store.phases().front().bucket_at(store.complete()) - 1;
    HistogramErrors errors(store);
    for (const HistogramId id : ids) {
        const Metric& measured = store.metrics[store.infos()[id].metric];
        const Histogram& histogram = store.data(id);
        if (is_denied(store, id)) {
            table.add({measured.name, label(store, id), not_measured});
            continue;
        }
        const Precision precision = errors.precision(id);
        const double recent = recent_value(store, histogram), seconds = to_seconds(recent_time);
        table.add({measured.name, label(store, id),
                   total_text(measured, histogram, {precision.error(histogram.total())}),
                   value_text(measured, recent, {precision.error(recent * seconds) / seconds, false}),
                   sparkline(histogram, std::max(last + 1 - sparkline_columns, 0), last, sparkline_columns, precision),
                   marks_text(store.infos()[id].marks)});
    }
    std::vector<std::string> lines = table.lines(columns);
    lines.insert(lines.begin(), status_heading(store));
    lines.push_back(status_hottest(store));
    for (std::string& line : lines) line = shortened(line, columns);
    return lines;
}

} // namespace pleat
