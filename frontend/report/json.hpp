#pragma once

#include "common/model/caches.hpp"
#include "common/model/histogram.hpp"

#include <nlohmann/json_fwd.hpp>

// JSON as pleat lays it out: the library's, with each record on a line of its own.
namespace pleat {

using Json = nlohmann::ordered_json;

/// An empty object with room for so many members. Growing one copies them all.
Json json_object(std::size_t members);
/// A whole number has no fraction, and NaN is null.
Json json_number(double number);
/// A count is an exact integer.
Json json_total(const Metric& metric, const Histogram& histogram);
/// An object of `cache_levels`, `icache_coherent` and `caches`.
Json json_caches(const CacheSystem& system);

/// With a blank after each comma and colon. Bytes that are not UTF-8 become U+FFFD.
std::string one_line(const Json& value);
/// The members of an object, without its braces.
std::string members_of(const Json& object);
/// An array with a line for each element.
std::string in_lines(const Json& array);
/// The members of json_caches.
std::string caches_as_json_members(const CacheSystem& system);

} // namespace pleat
