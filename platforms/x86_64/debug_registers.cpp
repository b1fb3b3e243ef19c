#include "platforms/arch/stepping.hpp"

#include "common/error.hpp"

#include <algorithm>
#include <sys/ptrace.h>
#include <sys/ucontext.h>

namespace pleat::arch {
namespace {

constexpr std::size_t status_register = 6, control_register = 7;
constexpr std::uint64_t trap_flag = 0x100, resume_flag = 0x10000;

std::size_t place_of(std::size_t number) { return offsetof(user, u_debugreg) + number * sizeof(Address); }

void write_register(int tid, std::size_t number, std::uint64_t value) {
    if (ptrace(PTRACE_POKEUSER, tid, place_of(number), value) != 0 && errno != ESRCH)
        fail_errno("its debug registers cannot be set");
}

std::uint64_t control_bits(std::size_t number, const Breakpoint& breakpoint) {
    const std::uint64_t on_write = breakpoint.size > 0;
    const std::uint64_t length = breakpoint.size == 8 ? 2 : breakpoint.size - on_write;
    return 1ULL << 2 * number | (on_write | length << 2) << (16 + 4 * number);
}

void clear_flag(int tid, const Registers& registers, std::uint64_t flag) {
    if (registers.flags() & flag) ptrace(PTRACE_POKEUSER, tid, offsetof(user, regs.eflags), registers.flags() & ~flag);
}

} // namespace

const std::size_t DebugRegisters::count = 4;

void clear_step_flag(int tid, const Registers& registers) { clear_flag(tid, registers, trap_flag); }
void rearm_breakpoint(int tid, const Registers& registers) { clear_flag(tid, registers, resume_flag); }
Address flags_saved_by_instruction(const Registers& after) { return after.sp(); }

Address flags_saved_for_handler(const Registers& registers) {
    return registers.argument(2) + offsetof(ucontext_t, uc_mcontext.gregs[REG_EFL]);
}

Code without_step_flag(std::uint64_t saved_flags) {
    return little_endian(static_cast<std::uint16_t>(saved_flags & ~trap_flag));
}

std::vector<Breakpoint> breakpoints_covering(Address address, std::size_t size) {
    std::vector<Breakpoint> pieces;
    for (const Address end = address + size; address < end; address += pieces.back().size) {
        std::uint8_t piece = 8;
        while (address % piece != 0 || address + piece > end) piece /= 2;
        pieces.push_back({address, piece});
    }
    return pieces;
}

void DebugRegisters::clear(int tid) { ptrace(PTRACE_POKEUSER, tid, place_of(control_register), nullptr); }

void DebugRegisters::set(int tid, const std::vector<Breakpoint>& breakpoints) {
    if (breakpoints == breakpoints_) return;
    // The kernel checks a new address against the register's old length.
    clear(tid);
    breakpoints_.clear();
    std::uint64_t control = 0;
    for (std::size_t number = 0; number < breakpoints.size(); ++number) {
        write_register(tid, number, breakpoints[number].address);
        control |= control_bits(number, breakpoints[number]);
    }
    if (control != 0) write_register(tid, control_register, control);
    breakpoints_ = breakpoints;
}

std::optional<Breakpoint> DebugRegisters::fired(int tid, const Registers& registers, bool some) const {
    if (breakpoints_.empty()) return std::nullopt;
    // Mostly it can be told without asking.
    const auto may_be_it = [&](const Breakpoint& one) { return one.size > 0 || one.address == registers.pc(); };
    if (some && std::ranges::count_if(breakpoints_, may_be_it) == 1)
        return *std::ranges::find_if(breakpoints_, may_be_it);
    const long status = ptrace(PTRACE_PEEKUSER, tid, place_of(status_register), nullptr);
    for (std::size_t number = 0; status != -1 && number < breakpoints_.size(); ++number)
        if (status >> number & 1) return breakpoints_[number];
    return std::nullopt;
}

} // namespace pleat::arch
