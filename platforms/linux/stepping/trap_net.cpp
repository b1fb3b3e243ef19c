#include "platforms/linux/stepping/trap_net.hpp"

#include "common/error.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

// Copied into the program, with the program's own Action after it.
asm(R"(
    .pushsection .rodata
pleat_net_handler:
    mov 8(%rsi), %eax               # si_code: from TRAP_BRKPT to TRAP_UNK, the processor's debugging traps
    dec %eax
    cmp $4, %eax
    ja 1f
    andb $0xfe, 177(%rdx)           # the trap flag of the interrupted context
2:  ret
1:  mov pleat_net_end(%rip), %rax
    cmp $1, %rax                    # SIG_IGN
    je 2b
    jb 3f
    jmp *%rax
3:  lea pleat_net_end(%rip), %rsi   # SIG_DFL: put it back, and raise the signal again
    xor %edx, %edx
    mov $8, %r10d
    mov $13, %eax                   # rt_sigaction
    syscall
    mov $186, %eax                  # gettid
    syscall
    mov %edi, %esi
    mov %eax, %edi
    mov $200, %eax                  # tkill
    syscall
    ret
pleat_net_restorer:
    mov $15, %rax                   # rt_sigreturn, in the bytes that unwinders know
    syscall
pleat_net_end:
    .popsection
)");
extern "C" [[gnu::visibility("hidden")]] const std::uint8_t pleat_net_handler[], pleat_net_restorer[], pleat_net_end[];

namespace pleat {
namespace {

constexpr std::uint64_t has_restorer = 0x04000000;
constexpr Address default_action = 0, ignore_action = 1;

Address offset_of(const std::uint8_t* label) {
    return reinterpret_cast<Address>(label) - reinterpret_cast<Address>(pleat_net_handler);
}

} // namespace

Address map_in_program(Errand& errand, std::size_t size, int protection) {
    const long start =
        errand.call(SYS_mmap, {0, size, static_cast<Address>(protection), MAP_PRIVATE | MAP_ANONYMOUS, ~Address{0}, 0});
    if (start < 0) fail("it cannot map memory: {}", std::strerror(static_cast<int>(-start)));
    return static_cast<Address>(start);
}

TrapNet::Action TrapNet::exchange(Errand& errand, const Process& process, const Action* wanted) const {
    const Address given = scratch_ + sizeof(Action);
    if (wanted) process.write(given, bytes_of(*wanted));
    if (errand.call(SYS_rt_sigaction, {SIGTRAP, wanted ? given : 0, scratch_, sizeof(Action::mask)}) != 0)
        fail("it may not handle SIGTRAP");
    Action former;
    process.read(scratch_, {reinterpret_cast<std::uint8_t*>(&former), sizeof former});
    return former;
}

void TrapNet::spread(Errand& errand, const Process& process) {
    if (scratch_ == 0) scratch_ = map_in_program(errand, PAGE_SIZE, PROT_READ | PROT_WRITE);
    const Action current = exchange(errand, process, nullptr);
    if (code_ != 0 && current.handler == code_) return;

    // The kernel resets the handler when a thread that blocks SIGTRAP traps. Any other change is the program's, whose
    // new handler may call our old one, so that must stay as it is.
    if (code_ == 0 || (current.handler != default_action && current.handler != programs_own_.handler)) {
        programs_own_ = current;
        code_ = map_in_program(errand, PAGE_SIZE, PROT_READ | PROT_EXEC);
        process.write(code_, {pleat_net_handler, offset_of(pleat_net_end)});
        process.write(code_ + offset_of(pleat_net_end), bytes_of(programs_own_));
    }
    Action ours{0, SA_RESTART | SA_ONSTACK | has_restorer, code_ + offset_of(pleat_net_restorer), 0};
    if (programs_own_.handler > ignore_action) ours = programs_own_;
    ours.handler = code_;
    ours.flags = (ours.flags | SA_SIGINFO | SA_NODEFER) & ~std::uint64_t{SA_RESETHAND};
    exchange(errand, process, &ours);
}

void TrapNet::take_away(Errand& errand, const Process& process) {
    if (scratch_ == 0) return;
    const Address handler = exchange(errand, process, nullptr).handler;
    if (code_ != 0 && (handler == code_ || handler == default_action)) {
        exchange(errand, process, &programs_own_);
        errand.call(SYS_munmap, {std::exchange(code_, 0), PAGE_SIZE});
    }
    errand.call(SYS_munmap, {std::exchange(scratch_, 0), PAGE_SIZE});
}

} // namespace pleat
