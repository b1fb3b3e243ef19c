#include "platforms/linux/probes/socket_calls.hpp"

#include "platforms/arch/code_map.hpp"

#include <algorithm>

namespace pleat {
namespace {

/// Or a static program. Before glibc 2.34, libpthread has its own copies of the calls.
bool holds_c_library(const Module& module) {
    return module.symbol("__libc_start_main") || module.name().starts_with("libpthread");
}

} // namespace

bool SocketCalls::makes_the_call(arch::CodeMap& map, const Function& function) {
    if (!holds_c_library(map.module())) return false;
    // musl builds send, recv and sendmmsg on these.
    for (const char* const name : {"sendto", "recvfrom", "sendmsg"}) {
        const std::optional<LinkAddress> inner = map.module().symbol(name);
        if (!inner || *inner == function.address) continue;
        const auto leads_there = [&](const arch::Instruction& one) { return one.target == *inner; };
        if (std::ranges::any_of(map.code(function).instructions, leads_there)) return false;
    }
    return true;
}

} // namespace pleat
