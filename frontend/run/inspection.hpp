#pragma once

#include "frontend/run/run.hpp"

// What `pleat watch` and `pleat trace` on this host have in common.
namespace pleat {

/// Makes the options those for one command or one process, with a daemon that gets `option` and `settings`.
void choose_subject(RunOptions& options, const std::vector<std::string>& command, const std::string& pid,
                    const std::string& option, const std::vector<std::string>& settings);

/// Executes the run, and says how stepping is getting on where there is no terminal to show it.
/// The status is pleat's own failure if the daemon could not do as asked.
int execute_inspection(Run& run);

} // namespace pleat
