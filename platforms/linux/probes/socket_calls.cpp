#include "platforms/linux/probes/socket_calls.hpp"

#include "platforms/arch/code_map.hpp"
#include "platforms/runtimes/libc/libc.hpp"

#include <algorithm>

namespace pleat {

bool SocketCalls::makes_the_call(arch::CodeMap& map, const Function& function) {
    if (!libc::holds_system_calls(map.module())) return false;
    for (const char* const name : libc::basic_socket_functions) {
        const std::optional<LinkAddress> inner = map.module().symbol(name);
        if (!inner || *inner == function.address) continue;
        const auto leads_there = [&](const arch::Instruction& one) { return one.target == *inner; };
        if (std::ranges::any_of(map.code(function).instructions, leads_there)) return false;
    }
    return true;
}

} // namespace pleat
