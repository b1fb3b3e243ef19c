#include "platforms/arch/value_check.hpp"

#include "platforms/arch/evaluation.hpp"
#include "platforms/x86_64/snippet.hpp"

#include <cstring>
#include <fmt/core.h>

namespace pleat::arch {

using namespace x86;

namespace {

enum : std::uint8_t { rax, rcx, rdx, rsi = 6, rdi };

/// What the code has on the stack when it writes the trigger.
struct Saved {
    std::uint64_t rdi, rsi, rdx, flags, rax, rcx;
};

Code piece(const std::string& name) { return snippet("check: " + name); }

/// Into rcx, extended to 64 bits. Changes rax too.
Code load(const ValueCheck& check) {
    return load_constant(rax, check.variable) +
           piece(fmt::format("load {}{}", check.is_signed ? 'i' : 'u', check.size));
}

/// The end of a long jump over the code, and the code.
Code jumped_over(const Code& code) { return little_endian(static_cast<std::uint32_t>(code.size())) + code; }
Code if_equal(const Code& code) { return "\x0f\x85"_code + jumped_over(code); }   // jne
Code if_unequal(const Code& code) { return "\x0f\x84"_code + jumped_over(code); } // je

/// Leaves the flags alone.
Code unless_rcx_is_zero(const Code& code) {
    if (code.size() <= INT8_MAX) return Code{'\xe3', static_cast<char>(code.size())} + code; // jrcxz
    return "\xe3\x02\xeb\x05\xe9"_code + jumped_over(code); // jrcxz to a long jump, which a short one passes
}

Code with_registers(const Code& code) { return piece("save the rest") + code + piece("restore the rest"); }

/// The copy is read before the variable, or two threads could between them see a change backwards.
Code check_number(const ValueCheck& check, const Code& if_changed) {
    const Code take = load_constant(rdx, check.copy) + piece("load the copy") + load(check) + piece("take the number");
    return load(check) + load_constant(rax, check.copy) + piece("add the copy") +
           unless_rcx_is_zero(with_registers(take + if_equal(if_changed)));
}

Code check_bytes(const ValueCheck& check, const Code& if_changed) {
    const bool in_words = check.size % sizeof(Address) == 0;
    const std::string units = in_words ? "words" : "bytes";
    const Code operands = load_constant(rsi, check.variable) + load_constant(rdi, check.copy) +
                          load_constant(rcx, check.size / (in_words ? sizeof(Address) : 1));
    return with_registers(operands + piece("compare " + units) +
                          if_unequal(operands + piece("copy " + units) + if_changed));
}

} // namespace

Code ValueCheck::code() const {
    Code if_changed = load_constant(rax, trigger) + piece("trigger");
    if (condition && is_number()) if_changed = if_true(evaluate(*condition, {}), if_changed);
    return piece("enter") + (is_number() ? check_number(*this, if_changed) : check_bytes(*this, if_changed)) +
           piece("leave");
}

/// The copy of a number is kept negated.
Code ValueCheck::first_copy(std::span<const std::uint8_t> value) const {
    if (!is_number()) return Code(as_text(value));
    std::uint64_t number = 0;
    std::memcpy(&number, value.data(), size);
    return little_endian(-extended(number, 8 * size, is_signed));
}

ValueChange change_at_trigger(const Registers& registers) { return {registers.native.rdi, registers.native.rsi}; }

Registers registers_before_check(Registers registers, const MemoryReader& read) {
    user_regs_struct& r = registers.native;
    Saved saved{};
    read(r.rsp, {reinterpret_cast<std::uint8_t*>(&saved), sizeof saved});
    std::tie(r.rdi, r.rsi, r.rdx, r.rax, r.rcx) = std::tie(saved.rdi, saved.rsi, saved.rdx, saved.rax, saved.rcx);
    constexpr std::uint64_t low_flags = 0xff, overflow_flag = 0x800;
    r.eflags =
        (r.eflags & ~(low_flags | overflow_flag)) | (saved.flags >> 8 & low_flags) | (saved.flags & 1) * overflow_flag;
    return registers;
}

} // namespace pleat::arch
