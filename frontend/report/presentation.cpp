#include "frontend/report/presentation.hpp"

#include "common/text.hpp"

#include <cmath>
#include <fmt/core.h>
#include <numeric>

namespace pleat {
namespace {

constexpr std::size_t narrowest_name = 16;

bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }
std::size_t width_of(std::string_view text) { return std::count_if(text.begin(), text.end(), starts_character); }

std::size_t offset_of_character(std::string_view text, std::size_t character) {
    std::size_t offset = 0;
    while (offset < text.size() && !(starts_character(text[offset]) && character-- == 0)) ++offset;
    return offset;
}

/// Three figures, or all of the whole part.
std::string figures(double number) {
    const double size = std::abs(number);
    if (!(size < 1e18)) return fmt::format("{:.3g}", number);
    if (size >= 99.95 || number == std::round(number)) return grouped(std::llround(number));
    return fmt::format("{:.{}f}", number, size >= 9.995 ? 1 : size >= 0.1 ? 2 : 3);
}

} // namespace

std::string grouped(std::int64_t number) {
    std::string digits = std::to_string(number);
    for (auto at = std::ssize(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) digits.insert(at, 1, ',');
    return digits;
}

std::string duration_text(double seconds) {
    const double size = std::abs(seconds);
    if (size == 0 || size >= 1) return figures(seconds) + " s";
    return size >= 1e-3 ? figures(seconds * 1e3) + " ms" : figures(seconds * 1e6) + " µs";
}

std::string size_text(double bytes) {
    const char* const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    std::size_t unit = 0;
    for (; std::abs(bytes) >= 1024 && unit + 1 < std::size(units); ++unit) bytes /= 1024;
    return figures(bytes) + " " + units[unit];
}

std::string value_text(const Metric& metric, double value) {
    if (metric.units == "bytes") return size_text(value);
    if (metric.units == "bytes/sec") return size_text(value) + "/s";
    return figures(value) + " " + metric.units;
}

std::string total_text(const Metric& metric, const Histogram& histogram) {
    if (metric.kind == MetricKind::level) return {};
    if (metric.units == "CPUs" || metric.units == "threads") return duration_text(histogram.total());
    if (metric.units == "bytes/sec") return size_text(histogram.total());
    return metric.scale == 1 ? std::to_string(histogram.exact_total()) : figures(histogram.total());
}

std::string marks_text(Marks marks) {
    return (marks & estimated) && (marks & partial) ? "estimated, partial"
           : marks & estimated                      ? "estimated"
           : marks & partial                        ? "partial"
                                                    : "";
}

std::string sparkline(const Histogram& histogram, int first, int last, int columns) {
    const int buckets = last - first + 1;
    if (buckets <= 0) return {};
    const int each = (buckets + columns - 1) / columns;
    std::vector<std::optional<double>> means;
    for (int bucket = first; bucket <= last; bucket += each)
        means.push_back(mean_of_buckets(histogram, bucket, std::min(bucket + each - 1, last)));
    const double highest = std::max_element(means.begin(), means.end())->value_or(0);

    const char* const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    std::string line;
    for (const std::optional<double> mean : means) {
        const double height = mean > 0 && std::isfinite(highest) ? *mean / highest : 0;
        line += mean ? bars[std::lround(height * (std::size(bars) - 1))] : " ";
    }
    return line;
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
