#pragma once

#include "platforms/x86_64/instruction.hpp"

#include <unordered_map>

namespace pleat::x86 {

/// Tells which callees never return. The code behind a call of one belongs to some other path, and an edge to it could
/// close a loop that does not exist. In doubt, a callee returns.
class ReturningCalls {
public:
    explicit ReturningCalls(const Module& module) : module_(module) {}

    bool may_return(Offset callee) { return may_return(callee, 0); }

private:
    bool may_return(Offset callee, int depth);
    bool has_way_out(const Function& function, int depth);
    bool stub_may_return(Offset stub) const;

    const Module& module_;
    std::unordered_map<Offset, bool> known_;
};

} // namespace pleat::x86
