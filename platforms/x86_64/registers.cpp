#include "platforms/arch/registers.hpp"

#include <sys/ptrace.h>
#include <tuple>

namespace pleat::arch {

const Address highest_user_address = 0x7fff'ffff'f000;
const bool has_coherent_instruction_cache = true;
const char* const pc_name = "rip";
const char* const slot_register_name = "%gs";
const Address red_zone = 128;
const Address stack_alignment = 8;
const Address pushed_by_call = 8;

bool Registers::is_64_bit() const { return native.cs == 0x33; }
Address Registers::pc() const { return native.rip; }
void Registers::set_pc(Address pc) { native.rip = pc; }
Address Registers::sp() const { return native.rsp; }
void Registers::set_sp(Address sp) { native.rsp = sp; }
std::uint64_t Registers::flags() const { return native.eflags; }
void Registers::set_flags(std::uint64_t flags) { native.eflags = flags; }

std::uint64_t Registers::argument(std::size_t index) const {
    return std::array{native.rdi, native.rsi, native.rdx, native.rcx, native.r8, native.r9}.at(index);
}

Address Registers::thread_pointer() const { return native.fs_base; }
Address Registers::slot_pointer() const { return native.gs_base; }
void Registers::set_slot_pointer(Address slot) { native.gs_base = slot; }

SystemCall Registers::system_call() const { return {static_cast<long>(native.orig_rax), next_system_call().arguments}; }
void Registers::set_system_call_number(long number) { native.orig_rax = static_cast<std::uint64_t>(number); }

void Registers::set_system_call_arguments(const SystemCall::Arguments& arguments) {
    std::tie(native.rdi, native.rsi, native.rdx, native.r10, native.r8, native.r9) = std::tuple_cat(arguments);
}

long Registers::result() const { return static_cast<long>(native.rax); }
void Registers::set_result(long result) { native.rax = static_cast<std::uint64_t>(result); }

SystemCall Registers::next_system_call() const {
    return {static_cast<long>(native.rax), {native.rdi, native.rsi, native.rdx, native.r10, native.r8, native.r9}};
}

void Registers::set_next_system_call(const SystemCall& call) {
    native.rax = static_cast<std::uint64_t>(call.number);
    set_system_call_arguments(call.arguments);
}

// `syscall` leaves its return address in rcx.
bool Registers::is_just_after_system_call() const { return native.rcx == native.rip; }

void Registers::set_pc_after_system_call(Address pc) {
    native.rip = pc;
    native.rcx = pc;
}

std::vector<std::pair<const char*, std::uint64_t>> Registers::named() const {
    const user_regs_struct& r = native;
    return {{"rax", r.rax}, {"rbx", r.rbx}, {"rcx", r.rcx}, {"rdx", r.rdx}, {"rsi", r.rsi},   {"rdi", r.rdi},
            {"rbp", r.rbp}, {"rsp", r.rsp}, {"r8", r.r8},   {"r9", r.r9},   {"r10", r.r10},   {"r11", r.r11},
            {"r12", r.r12}, {"r13", r.r13}, {"r14", r.r14}, {"r15", r.r15}, {pc_name, r.rip}, {"flags", r.eflags}};
}

/// It ends just below.
Address thread_local_start(const Elf64_Phdr& segment) {
    const Address padding = -(segment.p_vaddr + segment.p_memsz) & (std::max<Address>(segment.p_align, 1) - 1);
    return -(segment.p_memsz + padding);
}

// Unlike PTRACE_GETREGSET, these two have one layout for 32-bit and 64-bit programs.
std::optional<Registers> get_registers(int tid) {
    Registers registers;
    if (ptrace(PTRACE_GETREGS, tid, nullptr, &registers.native) != 0) return std::nullopt;
    return registers;
}

void set_registers(int tid, const Registers& registers) { ptrace(PTRACE_SETREGS, tid, nullptr, &registers.native); }

} // namespace pleat::arch
