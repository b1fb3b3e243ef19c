#pragma once

#include "common/caches.hpp"

namespace pleat {

/// The caches of this host's first processor, asked of hwloc once.
const CacheSystem& host_caches();

} // namespace pleat
