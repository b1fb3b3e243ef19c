#pragma once

#include "common/model/histogram.hpp"
#include "common/model/precision.hpp"

namespace pleat {

/// Neighbouring columns of a sparkline that have one height.
struct Plateau {
    int last_bucket = 0;
    double amount = 0;
    double seconds = 0; ///< as in Histogram::weight; 0 where nothing was measured
    std::size_t columns = 1;

    double mean() const { return amount / seconds; }
};

/// Shares these buckets among at most `columns` columns, and joins the neighbours whose difference the error explains.
std::vector<Plateau> find_plateaus(const Histogram& histogram, int first, int last, int columns,
                                   const Precision& precision);

} // namespace pleat
