#include "tclVisi/curves.hpp"

#include <bit>
#include <cmath>

namespace pleat::dg {
namespace {

/// Smooth curves are worked out in this many vertical strips for each column of pixels.
constexpr int fine_strips = 4;
// Far enough outside any picture not to bend a line visibly, near enough for a float.
constexpr float far_outside = 1e6;

/// The heights that a line passes through in one vertical strip.
struct Extent {
    float top = far_outside;
    float bottom = -far_outside;

    /// Ignores NaN.
    void include(float from, float to) {
        top = std::min(top, from);
        bottom = std::max(bottom, to);
    }
    float share_of_row(int row) const {
        return std::max(std::min(bottom, static_cast<float>(row + 1)) - std::max(top, static_cast<float>(row)), 0.0F);
    }
};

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
std::vector<Extent> thicken(const std::vector<Extent>& extents, float radius) {
    std::vector<Extent> thick(extents.size());
    const auto strips = static_cast<float>(fine_strips);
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

/// The y of each bucket's value, or NaN.
std::vector<float> heights(const Histogram& histogram, int first, int last, const View& view, Scale scale) {
    const std::vector<double> values = histogram.values(first, last);
    const double rise = view.height / (scale.high - scale.low);
    std::vector<float> ys(values.size());
    std::transform(values.begin(), values.end(), ys.begin(), [&](double value) {
        const auto y = static_cast<float>((scale.high - value) * rise);
        return std::min(std::max(y, -far_outside), far_outside);
    });
    return ys;
}

void shade(Picture& picture, const Line& line, Color color, float opacity) {
    const int left = clamped(line.front().x, 0, picture.width());
    const int right = clamped(line.back().x + 1, left, picture.width());
    for (int x = left; const Extent& extent : trace(line, left, right, 1)) {
        Color* const pixels = picture.column(x++);
        if (extent.top > extent.bottom) continue;
        for (int y = clamped((extent.top + extent.bottom) / 2, 0, picture.height()); y < picture.height(); ++y)
            blend(pixels[y], color, opacity);
    }
}

/// Paints each pixel of a column by how much of it these strips cover.
void paint_column(Color* pixels, int height, std::span<const Extent> strips, Color color) {
    Extent any;
    Extent all = strips.front();
    for (const Extent& strip : strips) {
        any.include(strip.top, strip.bottom);
        all = {std::max(all.top, strip.top), std::min(all.bottom, strip.bottom)};
    }
    const int top = clamped(any.top, 0, height);
    const int bottom = clamped(any.bottom + 1, top, height);
    const int solid_top = clamped(all.top + 1, top, bottom);
    const int solid_bottom = clamped(all.bottom, solid_top, bottom);
    const auto soften = [&](int from, int to) {
        for (int y = from; y < to; ++y) {
            float covered = 0;
            for (const Extent& strip : strips) covered += strip.share_of_row(y);
            blend(pixels[y], color, covered / fine_strips);
        }
    };
    soften(top, solid_top);
    std::fill(pixels + solid_top, pixels + solid_bottom, color);
    soften(solid_bottom, bottom);
}

void stroke(Picture& picture, const Line& line, Color color, float thickness) {
    const int left = clamped(line.front().x - thickness, 0, picture.width());
    const int right = clamped(line.back().x + thickness + 1, left, picture.width());
    const std::vector<Extent> extents = thicken(trace(line, left, right, fine_strips), thickness / 2);
    std::span<const Extent> rest = extents;
    for (int x = left; x < right; ++x, rest = rest.subspan(fine_strips))
        paint_column(picture.column(x), picture.height(), rest.first(fine_strips), color);
}

/// Paints curves from the front to the back, and so each pixel only once.
class FrontToBackPainter {
public:
    FrontToBackPainter(Picture& picture, const View& view, double bucket_seconds, int last_bucket)
        : picture_(picture), view_(view), first_(clamped(view.from / bucket_seconds - 1, 0, last_bucket + 1)),
          last_(clamped(view.to / bucket_seconds + 1, first_ - 1, last_bucket)),
          words_per_column_(picture.height() / bits + 1), painted_(words_per_column_ * picture.width()),
          solid_(picture.width()) {
        for (int x = 0; x <= view.width; ++x) {
            const double place =
                std::clamp(view.seconds(x) / bucket_seconds - 0.5 - first_ + 1, 0.0, last_ - first_ + 2.0);
            edges_.push_back({static_cast<std::size_t>(place), static_cast<float>(place - std::floor(place))});
        }
    }

    void add_behind(const Curve& curve) {
        // With a gap before the first bucket and two after the last, every edge has one on each side.
        std::vector<float> ys = heights(curve.histogram, first_, last_, view_, curve.scale);
        ys.insert(ys.begin(), NAN);
        ys.resize(ys.size() + 2, NAN);
        const float reach = std::max(curve.thickness - 1, 0.0F) / 2;
        float entering = edges_.front().height(ys);
        for (std::size_t x = 0; x + 1 < edges_.size(); ++x) {
            const float leaving = edges_[x + 1].height(ys);
            Extent extent;
            extent.include(entering, entering);
            extent.include(leaving, leaving);
            for (std::size_t at = edges_[x].before + 1; at <= edges_[x + 1].before; ++at)
                extent.include(ys[at], ys[at]);
            paint(x, static_cast<int>(extent.top - reach), static_cast<int>(extent.bottom + reach + 1), curve.color);
            entering = leaving;
        }
    }

private:
    static constexpr int bits = 64;

    /// The left side of a column of pixels, which lies between the middles of two buckets.
    struct Edge {
        std::size_t before;
        float way;

        float height(const std::vector<float>& ys) const {
            const float between = ys[before] + (ys[before + 1] - ys[before]) * way;
            return std::isnan(between) ? ys[way < 0.5F ? before : before + 1] : between;
        }
    };

    struct Rows {
        int top = 0;
        int bottom = 0;
    };

    void paint(std::size_t x, int top, int bottom, Color color) {
        constexpr auto all = ~std::uint64_t{0};
        top = std::max(top, 0);
        bottom = std::min(bottom, picture_.height());
        Rows& solid = solid_[x];
        if (top >= bottom || (top >= solid.top && bottom <= solid.bottom)) return;
        if (top <= solid.bottom && bottom >= solid.top)
            solid = {std::min(solid.top, top), std::max(solid.bottom, bottom)};
        else if (bottom - top > solid.bottom - solid.top)
            solid = {top, bottom};

        Color* const pixels = picture_.column(static_cast<int>(x));
        std::uint64_t* const painted = &painted_[x * words_per_column_];
        std::uint64_t rows = all << top % bits;
        for (int word = top / bits; word <= bottom / bits; ++word, rows = all) {
            if (word == bottom / bits) rows &= ~(all << bottom % bits);
            for (std::uint64_t fresh = rows & ~painted[word]; fresh != 0; fresh &= fresh - 1)
                pixels[word * bits + std::countr_zero(fresh)] = color;
            painted[word] |= rows;
        }
    }

    Picture& picture_;
    const View& view_;
    int first_;
    int last_;
    std::vector<Edge> edges_;
    std::size_t words_per_column_;
    std::vector<std::uint64_t> painted_; ///< a bit for each pixel
    std::vector<Rows> solid_; ///< in each column, a stretch that is all painted, where most noisy curves vanish
};

} // namespace

std::vector<Line> outline(const Histogram& histogram, const View& view, Scale scale) {
    const double width = to_seconds(histogram.width());
    const int first = clamped(view.from / width - 1, 0, histogram.last_bucket() + 1);
    const int last = clamped(view.to / width + 1, -1, histogram.last_bucket());
    const double origin = view.x(0);
    const double step = view.x(width) - origin;
    const auto x = [&](double bucket) { return static_cast<float>(origin + bucket * step); };

    std::vector<float> ys = heights(histogram, first, last, view, scale);
    ys.push_back(NAN);
    std::vector<Line> lines;
    bool drawing = false;
    for (int bucket = first; const float y : ys) {
        if (!std::isnan(y)) {
            if (!drawing) lines.push_back({{x(bucket), y}});
            add_reduced(lines.back(), {x(bucket + 0.5), y});
        } else if (drawing) {
            lines.back().push_back({x(bucket), lines.back().back().y});
        }
        drawing = !std::isnan(y);
        ++bucket;
    }
    return lines;
}

void draw_smoothly(Picture& picture, const Curve& curve, const View& view) {
    for (const Line& line : outline(curve.histogram, view, curve.scale)) {
        if (curve.shade > 0) shade(picture, line, curve.color, curve.shade);
        stroke(picture, line, curve.color, curve.thickness);
    }
}

void draw_crowd(Picture& picture, std::span<const Curve> curves, const View& view) {
    const auto ends_earlier = [](const Curve& left, const Curve& right) {
        return left.histogram.last_bucket() < right.histogram.last_bucket();
    };
    const Histogram& longest = std::max_element(curves.begin(), curves.end(), ends_earlier)->histogram;
    FrontToBackPainter painter(picture, view, to_seconds(longest.width()), longest.last_bucket());
    for (auto curve = curves.rbegin(); curve != curves.rend(); ++curve) painter.add_behind(*curve);
}

} // namespace pleat::dg
