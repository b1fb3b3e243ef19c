#pragma once

#include "frontend/run/run_options.hpp"

namespace pleat {

/// What a run measures, as the user gave it: commands, targets, and an agent's task.
std::string title_of(const RunOptions& options);
/// The store's title, with the name of the process in place of the number or name by which it was found.
std::string title_after_attaching(const Store& store);

} // namespace pleat
