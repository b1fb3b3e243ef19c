#include "platforms/linux/watching/call_check.hpp"

#include "platforms/arch/value_check.hpp"
#include "platforms/linux/stepping/fallback_handler.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr Address copy_offset = 8; ///< after the trigger

} // namespace

CallCheck::CallCheck(RemoteSyscalls& remote, const Process& process, const Variable& variable,
                     const Condition& condition)
    : trigger_(map_in_program(remote, copy_offset + variable.size, PROT_READ | PROT_WRITE)),
      size_(copy_offset + variable.size) {
    const bool is_one_element = variable.element.size == variable.size;
    const arch::ValueCheck check{.variable = variable.address,
                                 .size = variable.size,
                                 .is_signed =
                                     is_one_element && variable.element.kind == ValueType::Kind::signed_integer,
                                 .copy = trigger_ + copy_offset,
                                 .trigger = trigger_,
                                 .condition = is_one_element ? condition.in_integers() : std::nullopt};
    code_ = check.code();
    passes_values_ = check.is_number();
    std::vector<std::uint8_t> value(variable.size);
    process.read(variable.address, value);
    process.write(check.copy, arch::code_bytes(check.first_copy(value)));
}

void CallCheck::remove(RemoteSyscalls& remote) const { remote.call(SYS_munmap, {trigger_, size_}); }

Registers CallCheck::programs_registers(const Process& process, const Registers& at_trigger) {
    Registers registers = arch::registers_before_check(at_trigger, process.reader());
    Address pc = registers.pc(), sp = registers.sp();
    if (process.leave_probe_code) process.leave_probe_code(pc, sp);
    registers.set_pc(pc);
    registers.set_sp(sp);
    return registers;
}

} // namespace pleat
