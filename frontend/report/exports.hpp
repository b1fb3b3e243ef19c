#pragma once

#include "frontend/report/presentation.hpp"

#include <cstdio>

// Reports for other programs. Histograms in which nothing was measured are left out.
namespace pleat {

void write_json(const Store& store, std::size_t phase, std::FILE* out, Listing listing = Listing::all);
/// A row for each bucket that was measured.
void write_csv(const Store& store, std::size_t phase, std::FILE* out, Listing listing = Listing::all);
/// A line for each sampled stack: its frames from the outermost, joined by `;`, and its time in these activities in µs.
void write_folded(const Store& store, std::size_t phase, std::FILE* out, ActivitySet activities = on_processor);

/// With its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);
std::string json_number(std::optional<double> number);
/// A count is an exact integer.
std::string json_total(const Metric& metric, const Histogram& histogram);

} // namespace pleat
