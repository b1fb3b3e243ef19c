#pragma once

#include "common/model/histogram.hpp"
#include "tclVisi/picture.hpp"

#include <span>

// Histograms as the rows of a heat map.
namespace pleat::dg {

struct Palette {
    Scale scale;
    std::span<const Color> colors; ///< from the low end to the high
};

/// A band for each histogram, from column `left` of the view on. Where several values share a pixel, it shows the one
/// farthest from what is usual at that time, so that an odd one stays visible.
void draw_cells(Picture& picture, std::span<const Histogram* const> rows, const View& view, int left,
                const Palette& palette);

} // namespace pleat::dg
