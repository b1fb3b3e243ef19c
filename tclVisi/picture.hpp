#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace pleat::dg {

/// 0xRRGGBB.
using Color = std::uint32_t;

/// The seconds that a picture spans, and its size in pixels.
struct View {
    double from = 0;
    double to = 1;
    int width = 1;
    int height = 1;

    double x(double at_seconds) const { return (at_seconds - from) / (to - from) * width; }
    double seconds(double at_x) const { return from + at_x * (to - from) / width; }
};

/// The values at the bottom and top of a picture, or at the ends of a range of colours.
struct Scale {
    double low = 0;
    double high = 1;

    double fraction(double value) const { return (value - low) / (high - low); }
};

inline int clamped(double value, int lowest, int highest) {
    return static_cast<int>(std::clamp<double>(value, lowest, highest));
}

/// Pixels, column after column, since nearly all drawing is vertical.
class Picture {
public:
    Picture(int width, int height, Color background);

    int width() const { return width_; }
    int height() const { return height_; }
    Color* column(int x) { return &pixels_[static_cast<std::size_t>(x) * static_cast<std::size_t>(height_)]; }
    void fill(int left, int top, int right, int bottom, Color color);

    std::size_t ppm_size() const;
    void write_ppm(unsigned char* bytes) const;

private:
    std::string ppm_header() const;

    int width_;
    int height_;
    std::vector<Color> pixels_;
};

} // namespace pleat::dg
