#pragma once

#include <string>

namespace pleat {

/// From now on, appends each line of the log to this file, with the time, the host and this process's id.
/// Fails if the file cannot be opened.
void log_to_file(const std::string& path);

} // namespace pleat
