#include "tclVisi/picture.hpp"

#include <array>
#include <cmath>
#include <fmt/core.h>

namespace pleat::dg {
namespace {

constexpr int fine_strips = 4;
// Far enough outside any picture not to bend a line visibly, near enough for a float.
constexpr double far_outside = 1e6;

/// The heights that a line passes through in one vertical strip.
struct Extent {
    float top = far_outside;
    float bottom = -far_outside;

    void include(float from, float to) {
        top = std::min(top, from);
        bottom = std::max(bottom, to);
    }
    float share_of_row(int row) const {
        return std::max(std::min(bottom, static_cast<float>(row + 1)) - std::max(top, static_cast<float>(row)), 0.0F);
    }
};

int clamped(double value, int lowest, int highest) {
    return static_cast<int>(std::clamp<double>(value, lowest, highest));
}

void blend(Color& pixel, Color color, float opacity) {
    const auto over = static_cast<Color>(opacity * 256);
    const auto mix = [&](Color mask) { return (((color & mask) * over + (pixel & mask) * (256 - over)) >> 8) & mask; };
    pixel = mix(0xff00ff) | mix(0x00ff00);
}

/// The line's extent in each strip of the columns from `left` up to `right`.
std::vector<Extent> trace(const Line& line, int left, int right, int strips_per_column) {
    const int count = (right - left) * strips_per_column;
    std::vector<Extent> extents(static_cast<std::size_t>(count));
    const auto strip_of = [&](Point point) {
        return (point.x - static_cast<float>(left)) * static_cast<float>(strips_per_column);
    };
    for (std::size_t index = 1; index < line.size(); ++index) {
        const Point from{strip_of(line[index - 1]), line[index - 1].y};
        const Point to{strip_of(line[index]), line[index].y};
        if (to.x < 0) continue;
        const float slope = to.x > from.x ? (to.y - from.y) / (to.x - from.x) : 0;
        float y = from.x < 0 ? from.y - from.x * slope : from.y;
        for (int strip = clamped(from.x, 0, count); strip < count && static_cast<float>(strip) <= to.x; ++strip) {
            const auto edge = static_cast<float>(strip + 1);
            const float next = edge >= to.x ? to.y : from.y + (edge - from.x) * slope;
            extents[static_cast<std::size_t>(strip)].include(std::min(y, next), std::max(y, next));
            y = next;
        }
    }
    return extents;
}

/// Sweeps a round pen along the extents.
std::vector<Extent> thicken(const std::vector<Extent>& extents, float radius, int strips_per_column) {
    std::vector<Extent> thick(extents.size());
    const auto strips = static_cast<float>(strips_per_column);
    const int reach = std::max(static_cast<int>(radius * strips - 0.5F), 0);
    const int count = static_cast<int>(extents.size());
    for (int offset = -reach; offset <= reach; ++offset) {
        const float across = static_cast<float>(offset) / strips;
        const float rise = std::sqrt(radius * radius - across * across);
        for (int strip = std::max(0, -offset); strip < std::min(count, count - offset); ++strip) {
            const Extent& near = extents.begin()[strip + offset];
            thick[static_cast<std::size_t>(strip)].include(near.top - rise, near.bottom + rise);
        }
    }
    return thick;
}

/// Keeps the lowest and highest of the points in the last column, in their order.
void add_reduced(Line& line, Point point) {
    const std::size_t size = line.size();
    if (size < 3 || std::floor(line[size - 2].x) != std::floor(point.x)) return line.push_back(point);
    Point& older = line[size - 2];
    Point& newer = line[size - 1];
    if (point.y >= std::min(older.y, newer.y) && point.y <= std::max(older.y, newer.y)) return;
    if (std::abs(point.y - newer.y) > std::abs(point.y - older.y)) older = newer;
    newer = point;
}

/// A cheap stand-in for the median of one bucket over all rows.
float typical(const std::vector<std::vector<float>>& rows, std::size_t bucket) {
    constexpr std::size_t sample_size = 15;
    std::array<float, sample_size> sample{};
    std::size_t count = 0;
    for (std::size_t pick = 0; pick < sample_size; ++pick)
        if (const float value = rows[pick * rows.size() / sample_size][bucket]; !std::isnan(value))
            sample[count++] = value;
    std::nth_element(sample.begin(), sample.begin() + count / 2, sample.begin() + count);
    return sample[count / 2];
}

} // namespace

std::vector<Line> outline(const Histogram& histogram, const View& view, Scale scale) {
    const double width = to_seconds(histogram.width());
    const int first = clamped(view.from / width - 1, 0, histogram.last_bucket() + 1);
    const int last = clamped(view.to / width + 1, -1, histogram.last_bucket());
    const double origin = view.x(0);
    const double step = view.x(width) - origin;
    const auto x = [&](double bucket) { return static_cast<float>(origin + bucket * step); };
    const double rise = view.height / (scale.high - scale.low);

    std::vector<double> values = histogram.values(first, last);
    values.push_back(NAN);
    std::vector<Line> lines;
    bool drawing = false;
    for (int bucket = first; const double value : values) {
        if (!std::isnan(value)) {
            const auto y = static_cast<float>(std::clamp((scale.high - value) * rise, -far_outside, far_outside));
            if (!drawing) lines.push_back({{x(bucket), y}});
            add_reduced(lines.back(), {x(bucket + 0.5), y});
        } else if (drawing) {
            lines.back().push_back({x(bucket), lines.back().back().y});
        }
        drawing = !std::isnan(value);
        ++bucket;
    }
    return lines;
}

Picture::Picture(int width, int height, Color background)
    : width_(width), height_(height), pixels_(static_cast<std::size_t>(width) * height, background),
      crowded_(static_cast<std::size_t>(width)) {}

void Picture::fill(int left, int top, int right, int bottom, Color color) {
    top = std::clamp(top, 0, height_);
    bottom = std::clamp(bottom, top, height_);
    for (int x = std::max(left, 0); x < std::min(right, width_); ++x)
        std::fill(column(x) + top, column(x) + bottom, color);
}

void Picture::shade(const Line& line, Color color, float opacity) {
    const int left = clamped(line.front().x, 0, width_);
    const int right = clamped(line.back().x + 1, left, width_);
    for (int x = left; const Extent& extent : trace(line, left, right, 1)) {
        Color* const pixels = column(x++);
        if (extent.top > extent.bottom) continue;
        for (int y = clamped((extent.top + extent.bottom) / 2, 0, height_); y < height_; ++y)
            blend(pixels[y], color, opacity);
    }
}

void Picture::stroke(const Line& line, Color color, float thickness, bool fine) {
    const int strips = fine ? fine_strips : 1;
    const int left = clamped(line.front().x - thickness, 0, width_);
    const int right = clamped(line.back().x + thickness + 1, left, width_);
    const std::vector<Extent> extents = thicken(trace(line, left, right, strips), thickness / 2, strips);
    for (int x = left; x < right; ++x) {
        auto& [crowd_top, crowd_bottom] = crowded_[static_cast<std::size_t>(x)];
        const auto here = std::span(extents).subspan(static_cast<std::size_t>(x - left) * strips, strips);
        Extent any;
        Extent all = here.front();
        for (const Extent& strip : here) {
            any.include(strip.top, strip.bottom);
            all = {std::max(all.top, strip.top), std::min(all.bottom, strip.bottom)};
        }
        int top = clamped(any.top, 0, height_);
        int bottom = clamped(any.bottom + 1, top, height_);
        if (top >= crowd_top && bottom <= crowd_bottom) continue;
        if (top >= crowd_top && top < crowd_bottom) top = crowd_bottom;
        if (bottom > crowd_top && bottom <= crowd_bottom) bottom = crowd_top;
        const int solid_top = clamped(all.top + 1, top, bottom);
        const int solid_bottom = clamped(all.bottom, solid_top, bottom);
        Color* const pixels = column(x);
        const auto soften = [&](int from, int to) {
            for (int y = from; y < to; ++y) {
                float covered = 0;
                for (const Extent& strip : here) covered += strip.share_of_row(y);
                blend(pixels[y], color, covered / static_cast<float>(strips));
            }
        };
        soften(top, solid_top);
        std::fill(pixels + solid_top, pixels + solid_bottom, color);
        soften(solid_bottom, bottom);
        if (fine) continue;
        if (solid_top <= crowd_bottom && solid_bottom >= crowd_top) {
            crowd_top = std::min(crowd_top, solid_top);
            crowd_bottom = std::max(crowd_bottom, solid_bottom);
        } else if (solid_bottom - solid_top > crowd_bottom - crowd_top) {
            crowd_top = solid_top;
            crowd_bottom = solid_bottom;
        }
    }
}

void Picture::map(std::span<const Histogram* const> rows, const View& view, int left, Scale scale,
                  std::span<const Color> colors) {
    int newest = -1;
    double seconds = 1;
    for (const Histogram* const row : rows) {
        if (row->last_bucket() >= 0) seconds = to_seconds(row->width());
        newest = std::max(newest, row->last_bucket());
    }
    // A column shows the bucket at its middle and, if buckets are narrower than columns, those up to the next one's.
    const auto bucket_at = [&](int x) {
        return clamped(std::floor((view.from + (left + x + 0.5) * (view.to - view.from) / view.width) / seconds), -1,
                       newest + 1);
    };
    const int first = std::max(bucket_at(0), 0);
    const int last = std::min(bucket_at(width_), newest);
    if (last < first) return;
    std::vector<std::vector<float>> values;
    for (const Histogram* const row : rows) {
        const std::vector<double> exact = row->values(first, last);
        values.emplace_back(exact.begin(), exact.end());
    }

    const auto shades = static_cast<int>(colors.size());
    for (int x = 0; x < width_; ++x) {
        if (bucket_at(x) < first || bucket_at(x) > last) continue;
        const auto from = static_cast<std::size_t>(bucket_at(x) - first);
        const std::size_t to = std::max(static_cast<std::size_t>(bucket_at(x + 1) - first), from + 1);
        const float usual = typical(values, from);
        for (std::size_t y = 0, height = static_cast<std::size_t>(height_); y < height; ++y) {
            const std::size_t top = y * rows.size() / height;
            float shown = NAN;
            for (std::size_t row = top; row < std::max((y + 1) * rows.size() / height, top + 1); ++row)
                for (std::size_t bucket = from; bucket < to; ++bucket)
                    if (const float value = values[row][bucket];
                        std::isnan(shown) || std::abs(value - usual) > std::abs(shown - usual))
                        shown = value;
            if (!std::isnan(shown))
                column(x)[y] = colors[static_cast<std::size_t>(clamped(scale.fraction(shown) * shades, 0, shades - 1))];
        }
    }
}

std::string Picture::ppm_header() const { return fmt::format("P6\n{} {}\n255\n", width_, height_); }

std::size_t Picture::ppm_size() const { return ppm_header().size() + 3 * pixels_.size(); }

void Picture::write_ppm(unsigned char* bytes) const {
    const std::string header = ppm_header();
    bytes = std::copy(header.begin(), header.end(), bytes);
    const auto height = static_cast<std::size_t>(height_);
    for (std::size_t y = 0; y < height; ++y)
        for (std::size_t at = y; at < pixels_.size(); at += height)
            for (const int shift : {16, 8, 0}) *bytes++ = static_cast<unsigned char>(pixels_[at] >> shift);
}

} // namespace pleat::dg
