#include "tclVisi/picture.hpp"

#include <fmt/core.h>

namespace pleat::dg {

Picture::Picture(int width, int height, Color background)
    : width_(width), height_(height), pixels_(static_cast<std::size_t>(width) * height, background) {}

void Picture::fill(int left, int top, int right, int bottom, Color color) {
    top = std::clamp(top, 0, height_);
    bottom = std::clamp(bottom, top, height_);
    for (int x = std::max(left, 0); x < std::min(right, width_); ++x)
        std::fill(column(x) + top, column(x) + bottom, color);
}

std::string Picture::ppm_header() const { return fmt::format("P6\n{} {}\n255\n", width_, height_); }

std::size_t Picture::ppm_size() const { return ppm_header().size() + 3 * pixels_.size(); }

void Picture::write_ppm(unsigned char* bytes) const {
    const std::string header = ppm_header();
    bytes = std::copy(header.begin(), header.end(), bytes);
    const auto height = static_cast<std::size_t>(height_);
    const std::size_t count = pixels_.size();
    const Color* const pixels = pixels_.data();
    for (std::size_t y = 0; y < height; ++y)
        for (std::size_t at = y; at < count; at += height) {
            const Color color = pixels[at];
            for (const int shift : {16, 8, 0}) *bytes++ = static_cast<unsigned char>(color >> shift);
        }
}

} // namespace pleat::dg
