#pragma once

#include "common/model/histogram.hpp"
#include "tclVisi/picture.hpp"

#include <span>

// Histograms as curves. A canvas takes half a second for a hundred noisy lines, and cannot smooth them.
namespace pleat::dg {

struct Point {
    float x;
    float y;
};
using Line = std::vector<Point>;

struct Curve {
    const Histogram& histogram;
    Scale scale;
    Color color;
    float thickness;
    float shade; ///< the opacity of the tint below it
};

/// A line for each stretch without a gap, with at most a low and a high in each column of pixels.
std::vector<Line> outline(const Histogram& histogram, const View& view, Scale scale);

void draw_smoothly(Picture& picture, const Curve& curve, const View& view);
/// Many times quicker, but without smoothing or shade. There must be at least one curve.
void draw_crowd(Picture& picture, std::span<const Curve> curves, const View& view);

} // namespace pleat::dg
