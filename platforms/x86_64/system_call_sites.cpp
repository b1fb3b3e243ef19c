#include "platforms/arch/code_shapes.hpp"

#include "platforms/x86_64/references.hpp"

#include <cstring>

namespace pleat::arch {
namespace {

using namespace std::literals;

/// Room for the instructions that load the other six arguments.
constexpr std::size_t farthest_use = 64;

std::string_view text_of(const Segment& code, LinkAddress address, std::size_t size) {
    const std::string_view all(reinterpret_cast<const char*>(code.bytes.data()), code.bytes.size());
    return address - code.address < all.size() ? all.substr(address - code.address, size) : std::string_view();
}

/// Where the instruction at `address` points, if it is this opcode and a 32-bit displacement.
std::optional<LinkAddress> target_of(const Segment& code, LinkAddress address, std::string_view opcode) {
    std::int32_t displacement = 0;
    const std::string_view text = text_of(code, address, opcode.size() + sizeof displacement);
    if (text.size() < opcode.size() + sizeof displacement || !text.starts_with(opcode)) return std::nullopt;
    std::memcpy(&displacement, &text[opcode.size()], sizeof displacement);
    return address + text.size() + displacement;
}

bool jumps_through(const Segment& code, LinkAddress address, LinkAddress slot) {
    for (const std::string_view prefix : {"\xf3\x0f\x1e\xfa"sv, "\xf2"sv}) // endbr64, bnd
        if (text_of(code, address, prefix.size()) == prefix) address += prefix.size();
    return target_of(code, address, "\xff\x25") == slot;
}

bool calls_through(const Segment& code, LinkAddress address, LinkAddress slot) {
    for (const std::string_view opcode : {"\xe8"sv, "\xe9"sv})
        if (const auto entry = target_of(code, address, opcode)) return jumps_through(code, *entry, slot);
    return false;
}

} // namespace

bool makes_system_call(const Segment& code, std::span<const int> numbers, std::optional<LinkAddress> syscall_slot) {
    for (const int number : numbers) {
        const std::string_view immediate(reinterpret_cast<const char*>(&number), sizeof number);
        for (const std::size_t offset : x86::occurrences(code.bytes, immediate)) {
            const LinkAddress at = code.address + offset;
            // The byte before it tells the register, in both forms of `mov`.
            const std::string_view before = text_of(code, at - 1, 1);
            const bool to_rax = before == "\xb8" || before == "\xc0", to_rdi = before == "\xbf" || before == "\xc7";
            if (to_rax && text_of(code, at, farthest_use).find("\x0f\x05") != std::string_view::npos) return true;
            for (LinkAddress use = at; to_rdi && syscall_slot && use < at + farthest_use; use += 1)
                if (calls_through(code, use, *syscall_slot)) return true;
        }
    }
    return false;
}

} // namespace pleat::arch
