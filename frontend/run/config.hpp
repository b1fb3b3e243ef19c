#pragma once

#include "frontend/run/run_options.hpp"

namespace pleat {

/// Adds what a --config file says to the options. Fails with the file, the line and the cause.
void read_config(const std::string& path, RunOptions& options);

} // namespace pleat
