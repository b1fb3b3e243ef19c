#include "platforms/arch/unwinding.hpp"

#include <asm/perf_regs.h>

namespace pleat::arch {

using namespace dwarf_register;

namespace {

/// Assembly may keep the stack pointer's former value in any general register.
constexpr SampledRegister needed[] = {{PERF_REG_X86_AX, 0},
                                      {PERF_REG_X86_BX, rbx},
                                      {PERF_REG_X86_CX, 2},
                                      {PERF_REG_X86_DX, 1},
                                      {PERF_REG_X86_SI, 4},
                                      {PERF_REG_X86_DI, 5},
                                      {PERF_REG_X86_BP, frame_pointer},
                                      {PERF_REG_X86_SP, stack_pointer},
                                      {PERF_REG_X86_IP, program_counter},
                                      {PERF_REG_X86_R8, 8},
                                      {PERF_REG_X86_R9, 9},
                                      {PERF_REG_X86_R10, 10},
                                      {PERF_REG_X86_R11, 11},
                                      {PERF_REG_X86_R12, r12},
                                      {PERF_REG_X86_R13, r13},
                                      {PERF_REG_X86_R14, r14},
                                      {PERF_REG_X86_R15, r15}};

} // namespace

const std::span<const SampledRegister> sampled_registers = needed;
const SampledRegister sampled_pc{PERF_REG_X86_IP, program_counter};

const FrameRule frame_pointer_rule{
    .cfa = {.base = frame_pointer, .offset = 16},
    .registers = {{{.base = cfa, .stored = true, .offset = -8}, {.base = cfa, .stored = true, .offset = -16}}}};

FrameRule fixed_frame_rule(std::uint32_t size) {
    FrameRule rule = frame_pointer_rule;
    rule.cfa = {.base = stack_pointer, .offset = static_cast<std::int32_t>(size + sizeof(Address))};
    if (size == 0) rule.registers[1] = {.base = frame_pointer};
    return rule;
}

std::array<Address, cfa> by_dwarf_number(const Registers& registers) {
    const user_regs_struct& r = registers.native;
    return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
            r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

} // namespace pleat::arch
