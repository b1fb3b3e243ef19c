#include "tclVisi/cells.hpp"

#include <cmath>

namespace pleat::dg {
namespace {

using Rows = std::span<const Histogram* const>;

/// For each bucket, a cheap stand-in for the median over all rows.
std::vector<double> usual_values(Rows rows, int first, int last) {
    constexpr std::size_t sample_size = 15;
    std::vector<std::vector<double>> sampled;
    for (std::size_t pick = 0; pick < sample_size; ++pick)
        sampled.push_back(rows[pick * rows.size() / sample_size]->values(first, last));
    std::vector<double> usual(sampled.front().size());
    std::vector<double> sample;
    for (std::size_t bucket = 0; bucket < usual.size(); ++bucket) {
        sample.clear();
        for (const std::vector<double>& row : sampled)
            if (!std::isnan(row[bucket])) sample.push_back(row[bucket]);
        const auto middle = sample.begin() + std::ssize(sample) / 2;
        std::nth_element(sample.begin(), middle, sample.end());
        if (!sample.empty()) usual[bucket] = *middle;
    }
    return usual;
}

/// For each bucket, the value of some rows that is farthest from the usual one.
struct Outliers {
    Outliers(Rows rows, int first, int last, const std::vector<double>& usual)
        : values(usual.size()), distances(usual.size(), -1) {
        for (const Histogram* const row : rows) {
            const std::vector<double> candidates = row->values(first, last);
            for (std::size_t bucket = 0; bucket < usual.size(); ++bucket) {
                const double candidate = candidates[bucket];
                const double distance = std::abs(candidate - usual[bucket]);
                const double earlier = values[bucket];
                values[bucket] = distance > distances[bucket] ? candidate : earlier;
                distances[bucket] = std::max(distances[bucket], distance);
            }
        }
    }

    std::optional<double> among(std::size_t from, std::size_t to) const {
        std::size_t farthest = from;
        for (std::size_t bucket = from + 1; bucket < to; ++bucket)
            if (distances[bucket] > distances[farthest]) farthest = bucket;
        if (distances[farthest] < 0) return std::nullopt;
        return values[farthest];
    }

    std::vector<double> values;
    std::vector<double> distances; ///< negative where nothing was measured
};

} // namespace

void draw_cells(Picture& picture, Rows rows, const View& view, int left, const Palette& palette) {
    int newest = -1;
    double seconds = 1;
    for (const Histogram* const row : rows) {
        if (row->last_bucket() >= 0) seconds = to_seconds(row->width());
        newest = std::max(newest, row->last_bucket());
    }
    // A column shows the bucket at its middle and, if buckets are narrower than columns, those up to the next one's.
    std::vector<int> starts;
    for (int x = 0; x <= picture.width(); ++x)
        starts.push_back(clamped(std::floor(view.seconds(left + x + 0.5) / seconds), -1, newest + 1));
    const int first = std::max(starts.front(), 0);
    const int last = std::min(starts.back(), newest);
    if (last < first) return;
    const std::vector<double> usual = usual_values(rows, first, last);

    const auto shades = static_cast<int>(palette.colors.size());
    const auto row_at = [&](int y) {
        return static_cast<std::size_t>(y) * rows.size() / static_cast<std::size_t>(picture.height());
    };
    for (int top = 0, bottom = 0; top < picture.height(); top = bottom) {
        while (row_at(bottom) == row_at(top)) ++bottom;
        const Outliers outliers(rows.subspan(row_at(top), row_at(bottom) - row_at(top)), first, last, usual);
        for (int x = 0; x < picture.width(); ++x) {
            const int start = starts[static_cast<std::size_t>(x)];
            if (start < first || start > last) continue;
            const std::optional<double> value =
                outliers.among(start - first, starts[static_cast<std::size_t>(x) + 1] - first);
            if (!value) continue;
            const auto shade =
                static_cast<std::size_t>(clamped(palette.scale.fraction(*value) * shades, 0, shades - 1));
            std::fill(picture.column(x) + top, picture.column(x) + bottom, palette.colors[shade]);
        }
    }
}

} // namespace pleat::dg
