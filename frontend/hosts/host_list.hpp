#pragma once

#include "frontend/hosts/cluster.hpp"

namespace pleat {

/// Each host's state, release, clock and caches, as `pleat hosts` prints them.
std::string host_list(Hosts& hosts, Cluster& cluster, bool as_json);

} // namespace pleat
