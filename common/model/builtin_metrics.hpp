#pragma once

namespace pleat {

/// The built-in metrics as a section file, in the order of their ids.
extern const char* const builtin_metrics;

} // namespace pleat
