#pragma once

namespace pleat {

/// The exit status of pleat and its helpers when they have themselves failed.
constexpr int own_failure = 125;

} // namespace pleat
