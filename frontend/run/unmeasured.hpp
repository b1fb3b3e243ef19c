#pragma once

#include "frontend/hosts/hosts.hpp"

namespace pleat {

/// Tells the user why histograms that were asked for have no data, and then calls `done`. While the run goes on these
/// are only hints, since the function may yet be loaded. Once the store has ended they are notices.
void report_unmeasured(Hosts& hosts, std::function<void()> done);

} // namespace pleat
