#include "platforms/linux/watching/call_check.hpp"

#include "platforms/linux/stepping/fallback_handler.hpp"
#include "platforms/x86_64/evaluation.hpp"
#include "platforms/x86_64/extended.hpp"
#include "platforms/x86_64/probe_code.hpp"

#include <bit>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

using x86::Code;
using x86::little_endian;
using x86::load_constant;
using x86::operator""_code;

constexpr Address copy_offset = 8; ///< after the trigger
enum : std::uint8_t { rax, rcx, rdx, rsi = 6, rdi };

/// What the code has on the stack when it writes the trigger.
struct Saved {
    std::uint64_t rdi, rsi, rdx, flags, rax, rcx;
};

Code piece(const std::string& name) { return x86::snippet("check: " + name); }

bool is_signed(const Variable& variable) {
    return variable.element.kind == ValueType::Kind::signed_integer && variable.element.size == variable.size;
}

/// Into rcx, extended to 64 bits. Changes rax too.
Code load(const Variable& variable) {
    return load_constant(rax, variable.address) +
           piece(fmt::format("load {}{}", is_signed(variable) ? 'i' : 'u', variable.size));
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
Code check_number(const Variable& variable, Address copy, const Code& if_changed) {
    const Code take = load_constant(rdx, copy) + piece("load the copy") + load(variable) + piece("take the number");
    return load(variable) + load_constant(rax, copy) + piece("add the copy") +
           unless_rcx_is_zero(with_registers(take + if_equal(if_changed)));
}

Code check_bytes(const Variable& variable, Address copy, const Code& if_changed) {
    const bool in_words = variable.size % sizeof(Address) == 0;
    const std::string units = in_words ? "words" : "bytes";
    const Code operands = load_constant(rsi, variable.address) + load_constant(rdi, copy) +
                          load_constant(rcx, variable.size / (in_words ? sizeof(Address) : 1));
    return with_registers(operands + piece("compare " + units) +
                          if_unequal(operands + piece("copy " + units) + if_changed));
}

} // namespace

CallCheck::CallCheck(RemoteSyscalls& remote, const Process& process, const Variable& variable,
                     const Condition& condition)
    : trigger_(map_in_program(remote, copy_offset + variable.size, PROT_READ | PROT_WRITE)),
      size_(copy_offset + variable.size),
      passes_values_(variable.size <= sizeof(Address) && std::has_single_bit(variable.size)) {
    const Address copy = trigger_ + copy_offset;
    Code trigger = load_constant(rax, trigger_) + piece("trigger");
    if (passes_values_) {
        if (const auto test = condition.in_integers(); test && variable.size == variable.element.size)
            trigger = x86::if_true(x86::evaluate(*test, {}), trigger);
        code_ = check_number(variable, copy, trigger);
        std::uint64_t value = 0;
        process.read(variable.address, {reinterpret_cast<std::uint8_t*>(&value), variable.size});
        process.write(copy, bytes_of(-x86::extended(value, 8 * variable.size, is_signed(variable))));
    } else {
        code_ = check_bytes(variable, copy, trigger);
        std::vector<std::uint8_t> bytes(variable.size);
        process.read(variable.address, bytes);
        process.write(copy, bytes);
    }
    code_ = piece("enter") + code_ + piece("leave");
}

void CallCheck::remove(RemoteSyscalls& remote) const { remote.call(SYS_munmap, {trigger_, size_}); }

Registers CallCheck::programs_registers(const Process& process, Registers registers) {
    Saved saved{};
    process.read(registers.rsp, {reinterpret_cast<std::uint8_t*>(&saved), sizeof saved});
    std::tie(registers.rdi, registers.rsi, registers.rdx) = std::tie(saved.rdi, saved.rsi, saved.rdx);
    std::tie(registers.rax, registers.rcx) = std::tie(saved.rax, saved.rcx);
    constexpr std::uint64_t low_flags = 0xff, overflow_flag = 0x800;
    registers.eflags = (registers.eflags & ~(low_flags | overflow_flag)) | (saved.flags >> 8 & low_flags) |
                       (saved.flags & 1) * overflow_flag;
    Address pc = registers.rip, sp = registers.rsp;
    if (process.leave_probe_code) process.leave_probe_code(pc, sp);
    std::tie(registers.rip, registers.rsp) = std::tie(pc, sp);
    return registers;
}

} // namespace pleat
