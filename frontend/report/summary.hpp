#pragma once

#include "frontend/report/presentation.hpp"

namespace pleat {

/// What a run leaves on the terminal: the whole program, the hottest procedures, the histograms asked for and the
/// findings. `columns` is the width to fit into, or 0 for any.
std::string summary(const Store& store, const std::string& recording, int columns);

/// One more part for it; nothing if none of these was measured.
std::string selections_summary(const Store& store, const std::string& heading, const std::vector<Selection>& selections,
                               int columns);

/// The summary at length, with every machine and process.
std::string text_report(const Store& store, std::size_t phase, Listing listing = Listing::all);

/// The latest figures, in a few lines.
std::vector<std::string> live_status(const Store& store, int columns);

/// The whole program's histograms of a metric for each procedure, the largest total first.
std::vector<HistogramId> ranked_procedures(const Store& store, MetricId metric, std::size_t phase = 0);

} // namespace pleat
