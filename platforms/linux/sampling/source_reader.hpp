#pragma once

#include "common/model/source_file.hpp"
#include "platforms/linux/sampling/place_reader.hpp"

namespace pleat {

/// Answers a question about a file from the code in which samples have named it. Nothing else is ever read. It yields,
/// and fails if there is no such code.
void read_from_origins(const SourceQuestion& question, const std::vector<SourceOrigin>& origins, SourceFile& answer);

} // namespace pleat
