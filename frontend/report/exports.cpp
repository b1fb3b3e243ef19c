#include "frontend/report/exports.hpp"

#include "common/text.hpp"
#include "frontend/report/trace_report.hpp"
#include "frontend/store/sampling_errors.hpp"

#include <charconv>
#include <cmath>
#include <fmt/core.h>

namespace pleat {
namespace {

/// The shortest digits that read back the same, or `absent`.
void append_number(std::string& text, std::optional<double> number, std::string_view absent) {
    char digits[32];
    if (!number || !std::isfinite(*number))
        text += absent;
    else if (*number == 0)
        text += '0';
    else
        text.append(digits, std::to_chars(digits, std::end(digits), *number).ptr);
}

std::string json_seconds(Nanos time) { return json_number(to_seconds(time)); }

template <class Range, class Convert>
std::string json_array(const Range& items, std::string_view separator, Convert convert) {
    std::vector<std::string> texts;
    for (const auto& item : items) texts.push_back(convert(item));
    return "[" + joined(texts, separator) + "]";
}

std::string json_focus(const Focus& focus, bool opcodes) {
    std::vector<std::string> members;
    for (const NodeId top : whole_program)
        if (top != root::opcode || opcodes)
            members.push_back(
                fmt::format("\"{}\": {}", hierarchy_names[top], json_array(focus[top], ", ", json_string)));
    return "{" + joined(members, ", ") + "}";
}

std::string json_histogram(const Store& store, HistogramId id, std::size_t phase, int last_bucket, double error) {
    const HistogramInfo& info = store.infos()[id];
    const Metric& measured = store.metrics[info.metric];
    const Histogram& histogram = store.data(id, phase);
    const Focus focus = store.resources.focus(info.focus);
    std::string text = fmt::format(
        R"({{"metric": {}, "units": {}, "resource": {}, "focus": {}, "total": {}, "mean": {}, "estimated": {}, )"
        R"("error": {}, "partial": {}, "values": [)",
        json_string(measured.name), json_string(measured.units), json_string(focus.name(store.opcodes)),
        json_focus(focus, store.opcodes), json_total(measured, histogram), json_number(histogram.mean()),
        (info.marks & estimated) != 0, json_number(error), (info.marks & partial) != 0);
    for (const double value : histogram.values(0, last_bucket)) {
        append_number(text, info.marks & total_only ? NAN : value, "null");
        text += ',';
    }
    text.pop_back();
    const int rank = store.resources[info.focus[root::process]].rank;
    return text += rank < 0 ? "]}" : fmt::format(R"(], "rank": {}}})", rank);
}

std::string json_finding(const Store& store, const Finding& finding) {
    const std::string evidence = json_array(finding.evidence, ", ", [&](const Evidence& one) {
        return fmt::format(R"({{"metric": {}, "resource": {}}})", json_string(one.metric),
                           json_string(one.focus.name(store.opcodes)));
    });
    return fmt::format(R"({{"hypothesis": {}, "focus": {}, "share": {}, "at": {}, "from": {}, "to": {}, "text": {}, )"
                       R"("evidence": {}}})",
                       json_string(finding.hypothesis), json_focus(finding.focus, store.opcodes),
                       json_number(finding.share), json_seconds(finding.at), json_seconds(finding.span.begin),
                       json_seconds(finding.span.end), json_string(finding.text), evidence);
}

std::string json_facts(const Store& store) {
    std::vector<std::string> subjects;
    for (const auto& [subject, facts] : store.facts) {
        std::vector<std::string> members;
        for (const auto& [key, value] : facts) members.push_back(json_string(key) + ": " + json_string(value));
        subjects.push_back(json_string(subject) + ": {" + joined(members, ", ") + "}");
    }
    return "{" + joined(subjects, ", ") + "}";
}

/// Quoted, and kept from being taken for a formula by a spreadsheet.
std::string csv_field(std::string_view text) {
    std::string field = text.find_first_of("=+-@") == 0 ? "\"'" : "\"";
    for (const char c : printable(text)) field.append(c == '"' ? 2 : 1, c);
    return field + '"';
}

void write(std::string_view text, std::FILE* out) { std::fwrite(text.data(), 1, text.size(), out); }

} // namespace

std::string json_number(std::optional<double> number) {
    std::string text;
    append_number(text, number, "null");
    return text;
}

std::string json_total(const Metric& metric, const Histogram& histogram) {
    const bool counted = metric.kind == MetricKind::rate && metric.scale == 1;
    return counted ? std::to_string(histogram.exact_total()) : json_number(histogram.total());
}

void write_json(const Store& store, std::size_t phase, std::FILE* out, Listing listing) {
    HistogramErrors errors(store, phase);
    const std::vector<HistogramId> ids = listed_histograms(store, phase, listing);
    int last_bucket = -1;
    for (const HistogramId id : ids) last_bucket = std::max(last_bucket, store.data(id, phase).last_bucket());
    write(fmt::format(R"({{"format": 1, "title": {}, "bin_width": {}, "bins": {}, "last_bucket": {},)"
                      "\n \"histograms\": [",
                      json_string(store.title), json_seconds(store.phases()[phase].width), store.bins, last_bucket),
          out);
    for (const HistogramId id : ids) {
        write(id == ids.front() ? "\n  " : ",\n  ", out);
        write(json_histogram(store, id, phase, last_bucket, errors.of_total(id)), out);
    }
    const auto json_phase = [&](const Phase& one) {
        return fmt::format(R"({{"name": {}, "from": {}, "to": {}}})", json_string(one.name),
                           json_seconds(one.span.begin),
                           json_seconds(std::min(one.span.end, std::max(store.complete(), one.span.begin))));
    };
    write(fmt::format("],\n \"findings\": {},\n \"phases\": {},\n \"facts\": {},\n \"notices\": {}{}}}\n",
                      json_array(store.findings, ",\n  ", [&](const Finding& one) { return json_finding(store, one); }),
                      json_array(std::span(store.phases()).subspan(1), ", ", json_phase), json_facts(store),
                      json_array(store.notices, ",\n  ", json_string),
                      store.opcodes ? ",\n \"trace\": " + trace_json(store.trace) : ""),
          out);
}

void write_csv(const Store& store, std::size_t phase, std::FILE* out, Listing listing) {
    write("metric,units,resource,estimated,partial,bucket,start,measured,value\n", out);
    const Phase& shown = store.phases()[phase];
    std::vector<std::string> bucket_and_start;
    for (int bucket = 0; bucket < store.bins; ++bucket)
        bucket_and_start.push_back(
            fmt::format("{},{},", bucket, json_seconds(shown.span.begin + bucket * shown.width)));
    const std::string full_width = json_seconds(shown.width);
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
            rows += time == shown.width ? full_width : json_seconds(time);
            append_number(rows += ',', values[bucket], "");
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
            std::string& name = names.emplace_back(printable(store.resources[procedure].name));
            std::replace(name.begin(), name.end(), ';', ':');
        }
        write(fmt::format("{} {}\n", joined(names, ";"), time), out);
    }
}

} // namespace pleat
