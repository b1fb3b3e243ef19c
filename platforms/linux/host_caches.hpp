#pragma once

#include "common/model/caches.hpp"

namespace pleat {

/// The caches of this host's first processor, asked of hwloc once.
const CacheSystem& host_caches();

} // namespace pleat
