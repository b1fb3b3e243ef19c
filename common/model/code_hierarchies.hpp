#pragma once

#include <string_view>

namespace pleat {

/// `Source/FILE/LINE`, where FILE is the full path.
inline constexpr std::string_view source_hierarchy = "Source";
/// `Loop/PROCEDURE/FILE:LINE`, with inner loops below. Here FILE is only the last part of the path.
inline constexpr std::string_view loop_hierarchy = "Loop";

/// The node of Source for code of which no line is known.
inline constexpr std::string_view no_source = "(no source)";

} // namespace pleat
