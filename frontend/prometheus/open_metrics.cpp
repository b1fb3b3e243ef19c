#include "frontend/prometheus/open_metrics.hpp"

#include "common/text.hpp"

#include <fmt/core.h>

namespace pleat {

namespace {

std::string escaped(std::string_view text) {
    std::string result;
    for (const char letter : printable(text)) {
        if (letter == '\\' || letter == '"') result += '\\';
        result += letter;
    }
    return result;
}

std::string labels(const Store& store, HistogramId id) {
    const Focus focus = store.resources.focus(store.infos()[id].focus);
    std::string result = fmt::format(R"(resource="{}")", escaped(focus.name(store.opcodes)));
    for (std::size_t i = 0; i < hierarchy_names.size(); ++i)
        if (!focus[i].empty())
            result += fmt::format(R"(,{}="{}")", lower_case(hierarchy_names[i]), escaped(joined(focus[i], "/")));
    return result;
}

/// Nothing if it is not being measured.
std::optional<std::string> sample(const Store& store, HistogramId id) {
    const HistogramInfo& info = store.infos()[id];
    const Metric& metric = store.metrics[info.metric];
    const Histogram& data = store.data(id);
    if (data.last_bucket() < 0) return std::nullopt;
    if (metric.kind == MetricKind::rate)
        return metric.scale == 1 ? std::to_string(data.exact_total()) : fmt::format("{}", data.total());
    // The last bucket may have been begun by only some of the hosts.
    const int complete = store.phases().front().bucket_at(store.complete() - 1);
    const std::optional<double> value = info.feeds > 0 ? data.value(complete) : std::nullopt;
    if (!value) return std::nullopt;
    return fmt::format("{}", *value);
}

std::string family(std::string_view name, std::string_view type, std::string_view help, std::string_view samples) {
    if (samples.empty()) return {};
    return fmt::format("# TYPE pleat_{0} {1}\n# HELP pleat_{0} {2}\n{3}", name, type, escaped(help), samples);
}

} // namespace

std::string open_metrics(const Store& store) {
    std::vector<std::string> samples(store.metrics.all().size());
    std::string marks;
    for (HistogramId id = 0; id < store.infos().size(); ++id) {
        const HistogramInfo& info = store.infos()[id];
        const std::optional<std::string> value = info.serial == 0 ? std::nullopt : sample(store, id);
        if (!value) continue;
        const Metric& metric = store.metrics[info.metric];
        const std::string where = labels(store, id);
        samples[info.metric] += fmt::format("pleat_{}{}{{{}}} {}\n", metric.name,
                                            metric.kind == MetricKind::rate ? "_total" : "", where, *value);
        for (const auto& [mark, name] : {std::pair{estimated, "estimated"}, std::pair{partial, "partial"}})
            if (info.marks & mark)
                marks += fmt::format("pleat_mark{{mark=\"{}\",metric=\"{}\",{}}} 1\n", name, metric.name, where);
    }

    std::string text;
    for (MetricId id = 0; id < samples.size(); ++id) {
        const Metric& metric = store.metrics[id];
        text += family(metric.name, metric.kind == MetricKind::rate ? "counter" : "gauge", metric.help, samples[id]);
    }
    return text + family("mark", "gauge", "A figure that is estimated, or leaves something out.", marks) + "# EOF\n";
}

} // namespace pleat
