#include "frontend/report/presentation.hpp"

#include "common/model/plateaus.hpp"
#include "common/text/text.hpp"

#include <cmath>
#include <fmt/core.h>
#include <numeric>

namespace pleat {
namespace {

constexpr std::size_t narrowest_name = 16;

bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }
std::size_t width_of(std::string_view text) { return std::count_if(text.begin(), text.end(), starts_character); }

std::size_t offset_of_character(std::string_view text, std::size_t character) {
    for (std::size_t offset = 0; offset < text.size(); ++offset) {
        if (!starts_character(text[offset])) continue;
        if (character == 0) return offset;
        --character;
    }
    return text.size();
}

/// Three figures, or all of the whole part.
std::string figures(double number) {
    const double size = std::abs(number);
    if (!(size < 1e18)) return fmt::format("{:.3g}", number);
    if (size >= 99.95 || number == std::round(number)) return grouped(std::llround(number));
    return fmt::format("{:.{}f}", number, size >= 9.995 ? 1 : size >= 0.1 ? 2 : 3);
}

/// The number in this unit, rounded where its error has its first digit, or its second after a 1.
std::string figures(double number, Margin margin, double unit) {
    number /= unit;
    const double error = margin.error / unit;
    if (!(error > 0 && error < 1e18 && std::abs(number) < 1e18)) return figures(number);
    const double third_figure = number == 0 ? -3 : std::clamp(std::floor(std::log10(std::abs(number))) - 2, -3.0, 0.0);
    const double place = std::max(std::floor(std::log10(error / 1.95)), third_figure);
    const double step = std::pow(10, place);
    const auto rounded = [&](double one) {
        const double steps = std::round(one / step) + 0.0; // never -0
        return place >= 0 ? grouped(std::llround(steps * step))
                          : fmt::format("{:.{}f}", steps * step, static_cast<int>(-place));
    };
    return margin.shown ? rounded(number) + " ± " + rounded(std::max(error, step)) : rounded(number);
}

} // namespace

std::string grouped(std::int64_t number) {
    std::string digits = std::to_string(number);
    for (auto at = std::ssize(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) digits.insert(at, 1, ',');
    return digits;
}

std::string duration_text(double seconds, Margin margin) {
    const double size = std::max(std::abs(seconds), margin.error);
    if (size == 0 || size >= 1) return figures(seconds, margin, 1) + " s";
    return size >= 1e-3 ? figures(seconds, margin, 1e-3) + " ms" : figures(seconds, margin, 1e-6) + " µs";
}

std::string size_text(double bytes, Margin margin) {
    const char* const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    std::size_t name = 0;
    double unit = 1;
    for (; std::abs(bytes) >= 1024 * unit && name + 1 < std::size(names); ++name) unit *= 1024;
    return figures(bytes, margin, unit) + " " + names[name];
}

std::string percent_text(double share, Margin margin) {
    constexpr double finest_error = 0.002; // which leaves one decimal
    if (margin.error == 0) return fmt::format("{:.1f}%", 100 * share);
    // A share of 4 ± 30% is still worth telling from one of 0.
    if (!margin.shown) return fmt::format("{:.{}f}%", 100 * share, margin.error < 10 * finest_error ? 1 : 0);
    return figures(share, {std::max(margin.error, finest_error)}, 0.01) + "%";
}

std::string value_text(const Metric& metric, double value, Margin margin) {
    if (metric.kind == MetricKind::distribution && metric.units == "seconds") return duration_text(value, margin);
    if (metric.units == "bytes") return size_text(value, margin);
    if (metric.units == "bytes/sec") return size_text(value, margin) + "/s";
    return figures(value, margin, 1) + (metric.units.empty() ? "" : " ") + metric.units;
}

std::string total_text(const Metric& metric, const Histogram& histogram, Margin margin) {
    if (metric.kind == MetricKind::level) return {};
    if (metric.kind == MetricKind::distribution) return value_text(metric, histogram.total(), margin);
    if (metric.units == "CPUs" || metric.units == "threads") return duration_text(histogram.total(), margin);
    if (metric.units == "bytes/sec") return size_text(histogram.total(), margin);
    if (metric.scale == 1 && margin.error == 0) return std::to_string(histogram.exact_total());
    return figures(histogram.total(), margin, 1);
}

std::string marks_text(Marks marks) {
    return (marks & estimated) && (marks & partial) ? "estimated, partial"
           : marks & estimated                      ? "estimated"
           : marks & partial                        ? "partial"
                                                    : "";
}

std::string sparkline(const Histogram& histogram, int first, int last, int columns, const Precision& precision) {
    const std::vector<Plateau> plateaus = find_plateaus(histogram, first, last, columns, precision);
    double highest = 0;
    for (const Plateau& plateau : plateaus)
        if (plateau.seconds > 0) highest = std::max(highest, plateau.mean());

    const char* const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    std::string line;
    for (const Plateau& plateau : plateaus) {
        const double height =
            plateau.seconds > 0 && plateau.mean() > 0 && std::isfinite(highest) ? plateau.mean() / highest : 0;
        for (std::size_t column = 0; column < plateau.columns; ++column)
            line += plateau.seconds > 0 ? bars[std::lround(height * (std::size(bars) - 1))] : " ";
    }
    return line;
}

std::vector<HistogramId> listed_histograms(const Store& store, std::size_t phase, Listing listing) {
    std::vector<bool> wanted(store.infos().size(), listing == Listing::all);
    if (listing == Listing::named)
        for (const Selection& selection : store.named())
            for (const HistogramId id : store.select(selection)) wanted[id] = true;
    std::vector<HistogramId> ids;
    for (HistogramId id = 0; id < wanted.size(); ++id)
        if (wanted[id] && store.infos()[id].serial != 0 && store.data(id, phase).last_bucket() >= 0) ids.push_back(id);
    return ids;
}

std::string shortened(std::string_view text, std::size_t columns) {
    std::string safe = printable(text);
    const std::size_t width = width_of(safe);
    if (width <= columns || columns == 0) return safe;
    const std::size_t head = (columns - 1) / 2, tail = columns - 1 - head;
    return safe.substr(0, offset_of_character(safe, head)) + "…" + safe.substr(offset_of_character(safe, width - tail));
}

std::vector<std::string> Table::lines(int columns) const {
    constexpr std::size_t gap = 2;
    std::vector<std::size_t> widths(layout_.size());
    for (const auto& row : rows_)
        for (std::size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], width_of(printable(row[column])));
    const std::size_t needed = std::accumulate(widths.begin(), widths.end(), gap * (widths.size() - 1));
    if (const std::size_t names = layout_.find('n'); columns > 0 && names != std::string::npos) {
        const std::size_t excess = needed - std::min<std::size_t>(needed, columns);
        widths[names] -= std::min(excess, widths[names] - std::min(widths[names], narrowest_name));
    }

    std::vector<std::string> result;
    for (const auto& row : rows_) {
        std::string& line = result.emplace_back();
        for (std::size_t column = 0; column < row.size(); ++column) {
            if (widths[column] == 0) continue;
            const std::string cell = shortened(row[column], widths[column]);
            const std::string padding(widths[column] - width_of(cell), ' ');
            line += (layout_[column] == 'r' ? padding + cell : cell + padding) + std::string(gap, ' ');
        }
        line.erase(line.find_last_not_of(' ') + 1);
    }
    return result;
}

std::string Table::text(int columns) const {
    std::string text;
    for (const std::string& line : lines(std::max(columns - 2, 0))) text += (line.empty() ? "" : "  ") + line + '\n';
    return text;
}

} // namespace pleat
