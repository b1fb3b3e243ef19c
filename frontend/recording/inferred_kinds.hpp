#pragma once

#include "frontend/store/store.hpp"

namespace pleat::recording {

/// Gives each procedure the kind, and each process the role, that a daemon would have sent. Format 1 has neither.
void infer_kinds(Store& store);

} // namespace pleat::recording
