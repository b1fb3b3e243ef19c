#pragma once

#include "common/model/finding.hpp"

namespace pleat {

/// Adds the way from a hypothesis's first step down to `leaf`: through the callers, the outermost first, and then
/// to the machine, process and thread. Steps on the way are shared with the leaves added before.
void add_search_path(std::vector<SearchStep>& steps, int root_step, const std::vector<Path>& callers,
                     const SearchStep& leaf);

} // namespace pleat
