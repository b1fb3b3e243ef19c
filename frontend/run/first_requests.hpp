#pragma once

#include "frontend/hosts/hosts.hpp"
#include "frontend/run/run_options.hpp"

namespace pleat {

/// Requests the histograms that the options name, and then those that every run has. They are never released.
void make_first_requests(Hosts& hosts, const RunOptions& options);

} // namespace pleat
