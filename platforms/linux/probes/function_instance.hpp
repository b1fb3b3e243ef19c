#pragma once

#include "platforms/elf/module.hpp"

namespace pleat {

/// A function in one address space.
struct FunctionInstance {
    Address module = 0; ///< where its module begins
    const Function* function = nullptr;

    auto operator<=>(const FunctionInstance&) const = default;
};

} // namespace pleat
