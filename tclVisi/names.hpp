#pragma once

#include "visi/data_grid.hpp"

namespace pleat::dg {

/// A resource in a few words, the most particular first: `malloc · libc.so.6 · rank 3 · app:4121@node1`. A line is
/// `solve.c:12 · /home/ada/src`.
std::string short_name(const visi::Resource& resource, const Hierarchies& declared);

/// Keys compare as a dictionary would their names: without regard to case, and `rank 9` before `rank 10`.
std::string dictionary_key(std::string_view name);

} // namespace pleat::dg
