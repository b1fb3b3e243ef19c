#pragma once

#include <cstddef>
#include <functional>

namespace pleat {

/// Runs `work`, while other threads call `prepare` for 0, 1 and so on up to `count`. They do so only while the host has
/// an idle processor, so that no program is kept from running, and only until `work` ends. So `prepare` may just
/// compute what `work` would otherwise compute itself. It may yield.
void with_read_ahead(std::size_t count, const std::function<void(std::size_t)>& prepare,
                     const std::function<void()>& work);

} // namespace pleat
