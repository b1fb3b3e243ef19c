#pragma once

namespace pleat {

/// The procedure that gets the processor time of which no sample tells.
constexpr const char* not_sampled = "(not sampled)";

/// The outermost frame of a stack that could not be followed to where its thread began.
constexpr const char* incomplete_stack = "(incomplete stack)";

/// Stands for an interpreter's frames that could not be read.
constexpr const char* unread_frames = "(unread Python frames)";

/// Stands for frames that there is no room for.
constexpr const char* more_calls = "(more calls)";

} // namespace pleat
