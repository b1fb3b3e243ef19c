#pragma once

#include "frontend/report/presentation.hpp"

#include <cstdio>

// Reports turn a store into text: summary.hpp for people, comparison.hpp for two runs, and this file for programs.
//
// Rules:
// - A report changes nothing, and a live run and its recording give the same one.
// - People get no more digits than are known (presentation.hpp). Programs get all, with the error beside them.
// - What was not measured is left out, or is null. It is never 0.
// - A large report is written one histogram at a time.
namespace pleat {

void write_json(const Store& store, std::size_t phase, std::FILE* out, Listing listing = Listing::all);
/// A row for each bucket that was measured.
void write_csv(const Store& store, std::size_t phase, std::FILE* out, Listing listing = Listing::all);
/// A line for each sampled stack: its frames from the outermost, joined by `;`, and its time in these activities in µs.
void write_folded(const Store& store, std::size_t phase, std::FILE* out, ActivitySet activities = on_processor);

} // namespace pleat
