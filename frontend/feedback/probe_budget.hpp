#pragma once

#include "frontend/hosts/hosts.hpp"

namespace pleat {

/// Counts and times these procedures. A thinned timer still costs something at each call, and a count cannot be
/// thinned, so where they pass the limit the timers of the most often called come out, and then their counts.
void probe_within_limit(Hosts& hosts, const std::vector<Path>& procedures, double cost_limit);

} // namespace pleat
