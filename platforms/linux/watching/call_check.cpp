#include "platforms/linux/watching/call_check.hpp"

#include "platforms/linux/stepping/trap_net.hpp"
#include "platforms/x86_64/evaluation.hpp"
#include "platforms/x86_64/probe_code.hpp"

#include <bit>
#include <sys/mman.h>

namespace pleat {
namespace {

using x86::Code;
using x86::little_endian;
using x86::operator""_code;

constexpr Address copy_offset = 8; ///< after the bell

Code to_rax(std::uint64_t value) { return "\x48\xb8"_code + little_endian(value); }
Code to_rcx(std::uint64_t value) { return "\x48\xb9"_code + little_endian(value); }
Code to_rsi(std::uint64_t value) { return "\x48\xbe"_code + little_endian(value); }
Code to_rdi(std::uint64_t value) { return "\x48\xbf"_code + little_endian(value); }

bool is_signed(const Variable& variable) {
    return variable.element.kind == ValueType::Kind::signed_integer && variable.element.size == variable.size;
}

/// Extends it to 64 bits, and changes rax too.
Code load_rcx(const Variable& variable) {
    const std::array unsigned_loads{"\x0f\xb6\x08"_code, "\x0f\xb7\x08"_code, "\x8b\x08"_code, "\x48\x8b\x08"_code};
    const std::array signed_loads{"\x48\x0f\xbe\x08"_code, "\x48\x0f\xbf\x08"_code, "\x48\x63\x08"_code,
                                  "\x48\x8b\x08"_code};
    return to_rax(variable.address) + (is_signed(variable)
                                           ? signed_loads
                                           : unsigned_loads)[static_cast<std::size_t>(std::countr_zero(variable.size))];
}

Code skip_if(char condition, const Code& code) {
    return "\x0f"_code + condition + little_endian(static_cast<std::uint32_t>(code.size())) + code;
}
constexpr char equal = '\x84', unequal = '\x85';

/// What the code has on the stack when it rings the bell.
struct Saved {
    std::uint64_t rdi, rsi, rdx, flags, rax, rcx;
};

/// Keeps the arithmetic flags without pushf and popf, which are slow.
Code with_registers(const Code& code) {
    return "\x9f\x0f\x90\xc0\x50\x52\x56\x57"_code + code + // lahf; seto al; push rax, rdx, rsi, rdi
           "\x5f\x5e\x5a\x58\x04\x7f\x9e"_code;             // and back: add al, 127; sahf
}

/// Leaves the old value in rdi and the new in rsi. The copy is read before the variable, or two threads could
/// between them see a change backwards. A lock would keep them from both seeing one, but triple the cost.
Code take_number(const Variable& variable, Address copy, const Code& if_taken) {
    return "\x48\xba"_code + little_endian(copy) + "\x48\x8b\x3a"_code + // mov rdx, copy; mov rdi, [rdx]
           load_rcx(variable) +
           "\x48\x89\xce\x48\xf7\xd9" // mov rsi, rcx; neg rcx
           "\x48\x89\xf8\x48\xf7\xdf" // mov rax, rdi; neg rdi
           "\x48\x0f\xb1\x0a"_code +  // cmpxchg [rdx], rcx
           skip_if(unequal, if_taken);
}

Code take_bytes(const Variable& variable, Address copy, const Code& if_taken) {
    const bool in_words = variable.size % sizeof(Address) == 0;
    const Code operands =
        to_rsi(variable.address) + to_rdi(copy) + to_rcx(variable.size / (in_words ? sizeof(Address) : 1));
    const Code compare = in_words ? "\xf3\x48\xa7"_code : "\xf3\xa6"_code; // repe cmps
    const Code move = in_words ? "\xf3\x48\xa5"_code : "\xf3\xa4"_code;    // rep movs
    return operands + compare + skip_if(equal, operands + move + if_taken);
}

/// The copy of a number is kept negated, so that this can compare without touching the flags.
Code if_number_differs(const Variable& variable, Address copy, const Code& code) {
    const Code difference = load_rcx(variable) + "\x48\xa1"_code + little_endian(copy) + // mov rax, [copy]
                            "\x48\x8d\x0c\x01"_code;                                     // lea rcx, [rcx + rax]
    if (code.size() <= INT8_MAX) return difference + '\xe3' + static_cast<char>(code.size()) + code; // jrcxz
    // jrcxz to a long jump, which a short one passes
    return difference + "\xe3\x02\xeb\x05\xe9"_code + little_endian(static_cast<std::uint32_t>(code.size())) + code;
}

} // namespace

CallCheck::CallCheck(Errand& errand, const Process& process, const Variable& variable, const Condition& condition)
    : bell_(map_in_program(errand, copy_offset + variable.size, PROT_READ | PROT_WRITE)),
      passes_values_(variable.size <= sizeof(Address) && std::has_single_bit(variable.size)) {
    const Address copy = bell_ + copy_offset;
    Code ring = '\xa2' + little_endian(bell_); // mov [bell], al
    if (passes_values_) {
        if (const auto test = condition.in_integers(); test && variable.size == variable.element.size)
            ring = x86::if_true(x86::evaluate(*test, {}), ring);
        code_ = if_number_differs(variable, copy, with_registers(take_number(variable, copy, ring)));
        std::uint64_t value = 0;
        process.read(variable.address, {reinterpret_cast<std::uint8_t*>(&value), variable.size});
        process.write(copy, bytes_of(-extended(value, 8 * variable.size, is_signed(variable))));
    } else {
        code_ = with_registers(take_bytes(variable, copy, ring));
        std::vector<std::uint8_t> bytes(variable.size);
        process.read(variable.address, bytes);
        process.write(copy, bytes);
    }
    code_ = "\x51\x50"_code + code_ + "\x58\x59"_code; // push rcx, rax; and back
}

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
