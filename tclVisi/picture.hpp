#pragma once

#include "common/histogram.hpp"

#include <span>
#include <string>

// Drawing histograms into pixels. A canvas takes half a second for a hundred noisy lines, and cannot smooth them.
namespace pleat::dg {

/// 0xRRGGBB.
using Color = std::uint32_t;

/// The seconds that a picture spans, and its size in pixels.
struct View {
    double from = 0;
    double to = 1;
    int width = 1;
    int height = 1;

    double x(double seconds) const { return (seconds - from) / (to - from) * width; }
};

/// The values at the bottom and top of a picture, or at the ends of a range of colours.
struct Scale {
    double low = 0;
    double high = 1;

    double fraction(double value) const { return (value - low) / (high - low); }
};

struct Point {
    float x;
    float y;
};
using Line = std::vector<Point>;

/// A line for each stretch without a gap, with at most a low and a high in each column of pixels.
std::vector<Line> outline(const Histogram& histogram, const View& view, Scale scale);

class Picture {
public:
    Picture(int width, int height, Color background);

    void fill(int left, int top, int right, int bottom, Color color);
    /// Tints what lies below the line.
    void shade(const Line& line, Color color, float opacity);
    /// A `fine` line is smoothed sideways too. The others are for crowds, and pass behind one another where that
    /// saves painting.
    void stroke(const Line& line, Color color, float thickness, bool fine);
    /// A band for each histogram, from column `left` of the view on. Where several values share a pixel, it shows
    /// the one farthest from the column's median, so that an odd one stays visible.
    void map(std::span<const Histogram* const> rows, const View& view, int left, Scale scale,
             std::span<const Color> colors);

    std::size_t ppm_size() const;
    void write_ppm(unsigned char* bytes) const;

private:
    Color* column(int x) { return &pixels_[static_cast<std::size_t>(x) * static_cast<std::size_t>(height_)]; }
    std::string ppm_header() const;

    int width_;
    int height_;
    std::vector<Color> pixels_;                ///< column after column, since nearly all drawing is vertical
    std::vector<std::pair<int, int>> crowded_; ///< in each column, rows that a crowd has painted solid
};

} // namespace pleat::dg
