#pragma once

#include <algorithm>
#include <cmath>

namespace pleat {

/// How far an estimated total may be off, in the total's own units. By default it is exact.
struct Precision {
    /// So many standard deviations to each side hold 95% of a normal distribution.
    static constexpr double deviations = 1.96;

    double dispersion = 0;     ///< the variance that each unit of the total brings
    double least_variance = 0; ///< that of a total of 0
    double largest_total = INFINITY;

    double variance(double total) const { return dispersion * std::abs(total) + least_variance; }
    /// Half the width of the 95% interval.
    double error(double total) const {
        return std::min(deviations * std::sqrt(variance(total)), std::max(std::abs(total), largest_total - total));
    }
};

} // namespace pleat
