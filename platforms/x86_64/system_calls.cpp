#include "platforms/arch/system_calls.hpp"

#include "platforms/arch/trampoline.hpp"
#include "platforms/x86_64/snippet.hpp"

#include <linux/audit.h>

namespace pleat::arch {

using namespace x86;

namespace {

/// By RemoteCall, which is their order in the code. Each runs on into those that follow.
constexpr std::string_view remote_entries[] = {"remote_opening", "remote_with_file", "remote_plain"};

Code first_remote_entries(std::size_t count) {
    Code code;
    for (const std::string_view name : std::span(remote_entries).first(count)) code += snippet(name);
    return code;
}

} // namespace

const Address system_call_size = 2;
const std::uint32_t seccomp_architecture = AUDIT_ARCH_X86_64;

std::uint64_t clone_flags_in_32_bit(const Registers& registers) {
    constexpr unsigned clone_number = 120;
    return registers.native.orig_rax == clone_number ? registers.native.rbx : 0;
}

Code remote_call_code(const Registers& resumed) {
    const user_regs_struct& r = resumed.native;
    Code code = first_remote_entries(std::size(remote_entries));
    const std::pair<int, std::uint64_t> changed[] = {{0, r.rax}, {1, r.rcx}, {2, r.rdx}, {3, r.rbx},  {6, r.rsi},
                                                     {7, r.rdi}, {8, r.r8},  {9, r.r9},  {10, r.r10}, {11, r.r11}};
    for (const auto& [number, value] : changed) code += load_constant(number, value);
    return code + far_jump(r.rip);
}

void start_remote_call(Registers& registers, Address code, RemoteCall kind, const SystemCall& call, long descriptor) {
    registers.set_next_system_call(call);
    registers.set_system_call_number(-1);
    registers.set_pc(code + first_remote_entries(static_cast<std::size_t>(kind)).size());
    registers.native.rbx = static_cast<std::uint64_t>(descriptor);
}

const Code& call_chain_code() { return snippet("call_chain"); }

std::size_t call_chain_return_offset() {
    static const std::size_t offset = call_chain_code().find("\x0f\x05") + system_call_size;
    return offset;
}

const Code& repeat_exec_code() { return snippet("repeat_exec"); }

} // namespace pleat::arch
