#pragma once

#include "common/histogram.hpp"

#include <string>
#include <string_view>

// Format 1 of recordings, as described in docs/recordings.md. Later releases may add tables and columns; any other
// change needs a new number.
namespace pleat::recording {

constexpr int application_id = 0x706c6561;
constexpr int format = 1;
extern const char* const schema;

/// Appends one histogram's slice to the data of a row of `slices`.
void append_slice(std::string& data, std::uint64_t histogram, const Slice& slice);
/// Takes the next slice off `data`, and returns its histogram. Fails if the data is cut short.
std::uint64_t take_slice(std::string_view& data, Slice& slice);
std::uint32_t checksum(std::string_view data);

} // namespace pleat::recording
