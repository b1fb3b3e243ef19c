#include "platforms/arch/unwinding.hpp"

#include <asm/perf_regs.h>

namespace pleat::arch {

using namespace dwarf_register;

namespace {

constexpr SampledRegister needed[] = {{PERF_REG_X86_BX, rbx},           {PERF_REG_X86_BP, frame_pointer},
                                      {PERF_REG_X86_SP, stack_pointer}, {PERF_REG_X86_IP, program_counter},
                                      {PERF_REG_X86_R12, r12},          {PERF_REG_X86_R13, r13},
                                      {PERF_REG_X86_R14, r14},          {PERF_REG_X86_R15, r15}};

} // namespace

const std::span<const SampledRegister> sampled_registers = needed;
const SampledRegister sampled_pc{PERF_REG_X86_IP, program_counter};

const FrameRule frame_pointer_rule{
    .cfa = {.base = frame_pointer, .offset = 16},
    .registers = {{{.base = cfa, .stored = true, .offset = -8}, {.base = cfa, .stored = true, .offset = -16}}}};

std::array<Address, cfa> by_dwarf_number(const Registers& registers) {
    const user_regs_struct& r = registers.native;
    return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
            r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

} // namespace pleat::arch
