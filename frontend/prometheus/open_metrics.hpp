#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

/// The store's histograms as OpenMetrics text: each rate's total as a counter, each level's latest value as a gauge.
std::string open_metrics(const Store& store);

} // namespace pleat
