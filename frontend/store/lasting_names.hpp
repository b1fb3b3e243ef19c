#pragma once

#include "frontend/store/resources.hpp"

#include <unordered_map>

namespace pleat {

/// Names that the tasks of two runs can share: `rank 3`, or else the program or thread without its id, with `#2` for
/// the second of that name.
std::unordered_map<NodeId, std::string> lasting_task_names(const Resources& resources);

/// Puts the tasks' own names in place of such names. The rest stays as it is.
Path resolve_lasting_names(const Resources& resources, Path tasks);

} // namespace pleat
