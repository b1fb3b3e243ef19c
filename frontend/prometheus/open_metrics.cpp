#include "frontend/prometheus/open_metrics.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"
#include "frontend/report/presentation.hpp"

namespace pleat {
namespace {

constexpr std::size_t piece_size = 256 << 10;
constexpr MetricId marks_family = ~MetricId{0};
constexpr std::string_view marks_name = "pleat_mark";

std::string escaped(std::string_view text) {
    std::string result = printable(text);
    for (std::size_t at = 0; at < result.size(); ++at)
        if (result[at] == '\\' || result[at] == '"') result.insert(at++, 1, '\\');
    return result;
}

/// Of a rate's total, or of the other kinds' values; empty for a count.
std::string_view unit_of(const Metric& metric) {
    if (metric.kind == MetricKind::distribution && metric.units == "seconds") return "seconds";
    if (metric.kind != MetricKind::rate) return metric.units == "bytes" ? "bytes" : "";
    if (metric.units == "bytes/sec") return "bytes";
    return metric.units == "CPUs" || metric.units == "threads" ? "seconds" : "";
}

std::string family_name(const Metric& metric) {
    const std::string name = "pleat_" + metric.name, suffix = "_" + std::string(unit_of(metric));
    return suffix == "_" || name.ends_with(suffix) ? name : name + suffix;
}

std::string heading(std::string_view name, std::string_view type, std::string_view unit, std::string_view help) {
    return fmt::format("# TYPE {0} {1}\n{2}# HELP {0} {3}\n", name, type,
                       unit.empty() ? "" : fmt::format("# UNIT {} {}\n", name, unit), escaped(help));
}

std::string heading(const MetricCatalog& metrics, MetricId family) {
    if (family == marks_family)
        return heading(marks_name, "gauge", "", "A figure that is estimated, or leaves something out");
    const Metric& metric = metrics[family];
    constexpr std::array types{"counter", "gauge", "summary"};
    return heading(family_name(metric), types.at(static_cast<std::size_t>(metric.kind)), unit_of(metric),
                   metric.help.empty() ? metric.name : metric.help);
}

std::string labels(const Store& store, HistogramId id) {
    const Focus focus = store.resources.focus(store.infos()[id].focus);
    std::string result = "resource=\"" + escaped(store.resources.name(focus)) + '"';
    for (const std::string_view hierarchy : focus.named_hierarchies())
        if (const Path& path = focus.path(hierarchy); !path.empty())
            result += ',' + lower_case(hierarchy) + "=\"" + escaped(joined(path, "/")) + '"';
    return result;
}

/// Nothing if it is not being measured.
std::optional<std::string> value_of(const Store& store, HistogramId id) {
    const HistogramInfo& info = store.infos()[id];
    const Metric& metric = store.metrics[info.metric];
    const Histogram& data = store.data(id);
    if (metric.kind != MetricKind::level) {
        // A negative counter would make the whole page invalid.
        if (data.last_bucket() < 0 || data.exact_total() < 0) return std::nullopt;
        return metric.scale == 1 ? std::to_string(data.exact_total()) : fmt::format("{}", data.total());
    }
    // The last bucket may have been begun by only some of the hosts.
    const int complete = store.phases().front().bucket_at(store.complete() - 1);
    const std::optional<double> value = info.open_series > 0 ? data.value(complete) : std::nullopt;
    if (!value) return std::nullopt;
    return fmt::format("{}", *value);
}

/// The lines of a summary, whose quantiles are of the whole run.
void append_distribution(std::string& text, const std::string& name, const std::string& where, const Histogram& data,
                         std::string_view sum) {
    const Distribution values = data.distribution();
    if (values.count() > 0)
        for (const double percent : reported_percentiles)
            text += fmt::format("{}{{{},quantile=\"{:g}\"}} {}\n", name, where, percent / 100,
                                data.in_units(values.percentile(percent)));
    text += fmt::format("{0}_count{{{1}}} {2}\n{0}_sum{{{1}}} {3}\n", name, where, values.count(), sum);
}

void append_samples(std::string& text, const Store& store, MetricId family, HistogramId id, std::string_view value) {
    const HistogramInfo& info = store.infos()[id];
    const Metric& metric = store.metrics[info.metric];
    const std::string where = labels(store, id);
    if (family != marks_family && metric.kind == MetricKind::distribution)
        return append_distribution(text, family_name(metric), where, store.data(id), value);
    if (family != marks_family) {
        text.append(family_name(metric)).append(metric.kind == MetricKind::rate ? "_total{" : "{");
        text.append(where).append("} ").append(value) += '\n';
        return;
    }
    for (const auto& [mark, name] : {std::pair{estimated, "estimated"}, std::pair{partial, "partial"}})
        if (info.marks & mark)
            text += fmt::format("{}{{mark=\"{}\",metric=\"{}\",{}}} 1\n", marks_name, name, metric.name, where);
}

} // namespace

OpenMetricsPage::OpenMetricsPage(const Store& store) : store_(store) {
    for (HistogramId id = 0; const HistogramInfo& info : store.infos()) {
        if (info.serial != 0) entries_.push_back({info.metric, id, info.serial});
        if (info.serial != 0 && info.marks != 0) entries_.push_back({marks_family, id, info.serial});
        ++id;
    }
    std::stable_sort(entries_.begin(), entries_.end(), [](Entry a, Entry b) { return a.family < b.family; });
}

std::string OpenMetricsPage::next_piece() {
    std::string text;
    while (next_ < entries_.size() && text.size() < piece_size) {
        const auto [family, id, serial] = entries_[next_++];
        const std::optional<std::string> value =
            store_.infos()[id].serial == serial ? value_of(store_, id) : std::nullopt;
        if (!value) continue;
        if (open_family_ != family) text += heading(store_.metrics, family);
        open_family_ = family;
        append_samples(text, store_, family, id, *value);
    }
    if (next_ < entries_.size() || ended_) return text;
    ended_ = true;
    text += "# EOF\n";
    return text;
}

void check_family_names(const MetricCatalog& metrics) {
    std::set<std::string> taken{std::string(marks_name)};
    for (const Metric& metric : metrics.all()) {
        std::vector<std::string> suffixes{"", "_total", "_created"};
        if (metric.kind == MetricKind::distribution) suffixes.insert(suffixes.end(), {"_count", "_sum"});
        for (const std::string& suffix : suffixes) {
            const std::string name = family_name(metric) + suffix;
            if (taken.contains(name))
                fail("--prometheus would serve two figures as {}; give the metric {} another name", name, metric.name);
            taken.insert(name);
        }
    }
}

} // namespace pleat
