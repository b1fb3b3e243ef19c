#pragma once

#include <span>
#include <string>
#include <string_view>

namespace pleat {

/// "Did you mean a, b or c?" for the candidates nearest to `wanted`, or nothing if none is near.
std::string did_you_mean(std::string_view wanted, std::span<const std::string> candidates);

} // namespace pleat
