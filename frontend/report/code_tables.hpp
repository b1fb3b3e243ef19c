#pragma once

#include "frontend/report/presentation.hpp"

namespace pleat {

/// The parts of a summary that list the lines and the loops with most processor time. They are made from the kept
/// samples, and are empty where those have neither.
std::string hottest_lines_and_loops(const Store& store, std::size_t phase, int columns, std::size_t most_rows);

} // namespace pleat
