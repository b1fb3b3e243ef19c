#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

/// The parts of a summary that only a traced run has, with at most `most` rows each. `columns` is the width to fit
/// into, or 0 for any.
std::string trace_summary(const Store& store, std::size_t phase, int columns, std::size_t most);

} // namespace pleat
