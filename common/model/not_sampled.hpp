#pragma once

namespace pleat {

/// The procedure that gets the processor time of which no sample tells.
constexpr const char* not_sampled = "(not sampled)";

} // namespace pleat
