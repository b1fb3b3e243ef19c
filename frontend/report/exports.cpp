#include "frontend/report/exports.hpp"

#include "common/text/text.hpp"
#include "frontend/report/json.hpp"
#include "frontend/store/sampling_errors.hpp"
#include "frontend/store/stack_shapes.hpp"

#include <charconv>
#include <cmath>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace pleat {
namespace {

Json json_seconds(Nanos time) { return json_number(to_seconds(time)); }

Json json_focus(const Store& store, const Focus& focus) {
    Json paths = Json::object();
    for (const std::string_view hierarchy : focus.named_hierarchies(store.hierarchies()))
        paths[std::string(hierarchy)] = focus.path(hierarchy);
    return paths;
}

void add_distribution(Json& entry, const Histogram& histogram) {
    const Distribution values = histogram.distribution();
    const auto at = [&](double percent) {
        return values.count() > 0 ? json_number(histogram.in_units(values.percentile(percent))) : Json();
    };
    entry["count"] = values.count();
    for (const double percent : reported_percentiles) entry["percentiles"][fmt::format("{}", percent)] = at(percent);
    entry["max"] = at(100);
}

/// All but its buckets.
Json json_histogram(const Store& store, HistogramId id, const Histogram& histogram, double error) {
    const HistogramInfo& info = store.infos()[id];
    const Metric& measured = store.metrics[info.metric];
    const Focus focus = store.resources.focus(info.focus);
    constexpr std::size_t most_members = 13;
    Json entry = json_object(most_members);
    entry["metric"] = measured.name;
    entry["units"] = measured.units;
    entry["resource"] = store.resources.name(focus);
    entry["focus"] = json_focus(store, focus);
    entry["total"] = json_total(measured, histogram);
    entry["mean"] = json_number(histogram.weight() > 0 ? histogram.mean() : NAN);
    entry["estimated"] = (info.marks & estimated) != 0;
    entry["error"] = json_number(error);
    entry["partial"] = (info.marks & partial) != 0;
    if (measured.kind == MetricKind::distribution) add_distribution(entry, histogram);
    if (const int rank = store.resources[info.focus[root::process]].rank; rank >= 0) entry["rank"] = rank;
    if (const std::string& title = store.resources.title(info.focus[root::process]); !title.empty())
        entry["title"] = title;
    return entry;
}

Json json_findings(const Store& store) {
    Json findings = Json::array();
    for (const Finding& finding : store.findings()) {
        Json evidence = Json::array();
        for (const Evidence& one : finding.evidence)
            evidence.push_back({{"metric", one.metric}, {"resource", store.resources.name(one.focus)}});
        findings.push_back({{"hypothesis", finding.hypothesis},
                            {"focus", json_focus(store, finding.focus)},
                            {"share", json_number(finding.share)},
                            {"at", json_seconds(finding.at)},
                            {"from", json_seconds(finding.span.begin)},
                            {"to", json_seconds(finding.span.end)},
                            {"text", finding.text},
                            {"evidence", evidence}});
    }
    return findings;
}

Json json_phases(const Store& store) {
    Json phases = Json::array();
    for (const Phase& phase : std::span(store.phases()).subspan(1)) {
        const Nanos end = std::min(phase.span.end, std::max(store.complete(), phase.span.begin));
        phases.push_back({{"name", phase.name}, {"from", json_seconds(phase.span.begin)}, {"to", json_seconds(end)}});
    }
    return phases;
}

std::string json_trace_rows(const TraceTables& tables, TraceTable table) {
    Json rows = Json::array();
    for (const TraceTables::Entry* entry : tables.ranked(table))
        rows.push_back({{"machine", entry->machine},
                        {"key", entry->key},
                        {"value", entry->value},
                        {"text", entry->text},
                        {"place", entry->place}});
    return in_lines(rows);
}

/// The shortest digits that read back the same; nothing for NaN.
void append_csv_number(std::string& text, double number) {
    std::array<char, 32> digits;
    if (number == 0)
        text += '0';
    else if (std::isfinite(number))
        text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

std::string csv_seconds(Nanos time) {
    std::string text;
    append_csv_number(text, to_seconds(time));
    return text;
}

/// Quoted, and kept from being taken for a formula by a spreadsheet.
std::string csv_field(std::string_view text) {
    std::string field = text.find_first_of("=+-@") == 0 ? "\"'" : "\"";
    for (const char c : printable(text)) field.append(c == '"' ? 2 : 1, c);
    return field + '"';
}

void write(std::string_view text, std::FILE* out) { std::fwrite(text.data(), 1, text.size(), out); }

} // namespace

void write_json(const Store& store, std::size_t phase, std::FILE* out, Listing listing) {
    HistogramErrors errors(store, phase);
    const std::vector<HistogramId> ids = listed_histograms(store, phase, listing);
    int last_bucket = -1;
    for (const HistogramId id : ids) last_bucket = std::max(last_bucket, store.data(id, phase).last_bucket());
    const Json run{{"format", 1},
                   {"title", store.title()},
                   {"bin_width", json_seconds(store.phases()[phase].width)},
                   {"bins", store.bins},
                   {"last_bucket", last_bucket}};
    write(fmt::format("{{{},\n \"histograms\": [", members_of(run)), out);
    Json buckets(last_bucket + 1, Json());
    for (const HistogramId id : ids) {
        const Histogram& histogram = store.data(id, phase);
        const bool has_course = !(store.infos()[id].marks & total_only);
        std::ranges::transform(histogram.values(0, last_bucket), buckets.get_ref<Json::array_t&>().begin(),
                               [&](double value) { return json_number(has_course ? value : NAN); });
        write(id == ids.front() ? "\n  {" : ",\n  {", out);
        write(members_of(json_histogram(store, id, histogram, errors.of_total(id))), out);
        // The buckets are most of a report, so they get no blanks.
        write(", \"values\": ", out);
        write(buckets.dump(), out);
        write("}", out);
    }
    write(fmt::format("],\n \"findings\": {},\n \"phases\": {},\n \"facts\": {},\n \"notices\": {}",
                      in_lines(json_findings(store)), one_line(json_phases(store)), one_line(store.facts()),
                      in_lines(store.notices())),
          out);
    if (store.traces_instructions()) {
        std::vector<std::string> tables;
        for (const char* const name : trace_table_names)
            tables.push_back(
                fmt::format("\"{}\": {}", name, json_trace_rows(store.trace, static_cast<TraceTable>(tables.size()))));
        write(fmt::format(",\n \"trace\": {{{}}}", joined(tables, ",\n ")), out);
    }
    write("}\n", out);
}

void write_csv(const Store& store, std::size_t phase, std::FILE* out, Listing listing) {
    write("metric,units,resource,estimated,partial,bucket,start,measured,value\n", out);
    const Phase& shown = store.phases()[phase];
    std::vector<std::string> bucket_and_start;
    for (int bucket = 0; bucket < store.bins; ++bucket)
        bucket_and_start.push_back(fmt::format("{},{},", bucket, csv_seconds(shown.span.begin + bucket * shown.width)));
    const std::string full_width = csv_seconds(shown.width);
    std::string rows;
    for (const HistogramId id : listed_histograms(store, phase, listing)) {
        const HistogramInfo& info = store.infos()[id];
        const Metric& measured = store.metrics[info.metric];
        const Histogram& histogram = store.data(id, phase);
        const std::string names =
            fmt::format("{},{},{},{:d},{:d},", csv_field(measured.name), csv_field(measured.units),
                        csv_field(store.focus_name(id)), (info.marks & estimated) != 0, (info.marks & partial) != 0);
        rows.clear();
        const std::vector<double> values = histogram.values(0, std::min(histogram.last_bucket(), store.bins - 1));
        for (int bucket = histogram.first_bucket(); bucket < std::ssize(values); ++bucket) {
            const Nanos time = histogram.measured(bucket);
            if (time == 0) continue;
            rows.append(names).append(bucket_and_start[bucket]);
            rows += time == shown.width ? full_width : csv_seconds(time);
            rows += ',';
            append_csv_number(rows, values[bucket]);
            rows += '\n';
        }
        write(rows, out);
    }
}

void write_folded(const Store& store, std::size_t phase, std::FILE* out, ActivitySet activities) {
    const std::vector<SampledTimes> own = store.stacks.own_times(store.resources, whole_program, phase);
    for (CallId call = 1; call < own.size(); ++call) {
        const Nanos time = time_in(own[call], activities) / microsecond;
        if (time <= 0) continue;
        std::vector<std::string> names;
        for (const NodeId procedure : store.stacks.frames(call)) {
            std::string& name = names.emplace_back(printable(frame_name(store.resources, procedure)));
            std::replace(name.begin(), name.end(), ';', ':');
        }
        write(fmt::format("{} {}\n", joined(names, ";"), time), out);
    }
}

} // namespace pleat
