#include "platforms/arch/trampoline.hpp"

#include "platforms/x86_64/code.hpp"

#include <cstring>

namespace pleat::arch {

using namespace x86;

const Address jump_reach = Address{1} << 31;
const std::size_t far_jump_size = 14;

Code jump(Address from, Address to) {
    return '\xe9' + little_endian(static_cast<std::uint32_t>(to - from - jump_size));
}
Code hop(Address from, Address to) { return {'\xeb', static_cast<char>(to - from - hop_size)}; }
Code far_jump(Address to) { return "\xff\x25\0\0\0\0"_code + little_endian(to); }

std::optional<Address> jump_target(Address from, std::string_view code) {
    if (code.size() < jump_size || code[0] != '\xe9') return std::nullopt;
    std::int32_t distance = 0;
    std::memcpy(&distance, &code[1], sizeof distance);
    return from + jump_size + static_cast<Address>(distance);
}

/// The bytes after the region fix the upper part of the jump's distance. Segment prefixes shift which bytes those are.
std::vector<PunChoice> pun_choices(Address site, std::size_t size, const std::function<Address(Address)>& read_word) {
    std::vector<PunChoice> choices;
    for (std::size_t prefixes = 0; prefixes < size; ++prefixes) {
        const Address after = site + prefixes + jump_size;
        const std::size_t free_bits = (size - prefixes - 1) * 8;
        const auto present = static_cast<std::uint32_t>(read_word(after - sizeof(std::uint32_t)));
        const auto least_distance = static_cast<std::int32_t>(present >> free_bits << free_bits);
        choices.push_back(
            {Code(prefixes, '\x2e'), {after + static_cast<Address>(least_distance), Address{1} << free_bits}});
    }
    return choices;
}

/// These bytes of the distance send both jumps far upwards.
JumpWindow detour_window(Address site) { return {site + jump_size + 0x7c7e'0000, 0x1'0000}; }

/// glibc turns one on, if asked to, only after the first probes are in.
bool may_have_shadow_stack(std::string_view status, std::string_view tunables) {
    const std::size_t line = status.find("\nx86_Thread_features:");
    const std::string_view features =
        line == status.npos ? "" : status.substr(line, status.find('\n', line + 1) - line);
    return features.find("shstk") != features.npos || tunables.find("SHSTK") != tunables.npos;
}

} // namespace pleat::arch
