#pragma once

#include "frontend/consultant/search_node.hpp"

namespace pleat {

/// The finding in plain words. `consulted` is all the time that the consultant has seen.
std::string describe(const SearchNode& node, const Store& store, StackShapes& shapes,
                     const ConsultantSettings& settings, Span consulted, double share_of_run);

/// The histograms that show it.
std::vector<Selection> evidence_for(const Suspect& suspect, const ConsultantSettings& settings);

} // namespace pleat
