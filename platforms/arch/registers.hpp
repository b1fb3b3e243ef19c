#pragma once

#include "platforms/arch/arch.hpp"

#include <array>
#include <elf.h>
#include <sys/user.h>
#include <vector>

namespace pleat::arch {

struct SystemCall {
    using Arguments = std::array<std::uint64_t, 6>;

    long number = -1; ///< -1: none
    Arguments arguments{};
};

/// A stopped thread's general registers.
struct Registers {
    /// False in a 32-bit program, of which only pc() and sp() are right.
    bool is_64_bit() const;

    Address pc() const;
    void set_pc(Address pc);
    Address sp() const;
    void set_sp(Address sp);
    /// The condition codes and the like.
    std::uint64_t flags() const;
    void set_flags(std::uint64_t flags);
    /// One of the first six integer arguments, from 0, at a function's entry.
    std::uint64_t argument(std::size_t index) const;
    /// What thread-local variables count from.
    Address thread_pointer() const;
    /// Where probes find the thread's slot.
    Address slot_pointer() const;
    void set_slot_pointer(Address slot);

    /// The call that the thread is entering or leaving.
    SystemCall system_call() const;
    /// With -1 the kernel takes the thread to be in no call, and restarts none.
    void set_system_call_number(long number);
    void set_system_call_arguments(const SystemCall::Arguments& arguments);
    /// Of the call that the thread is leaving: minus errno if it has failed.
    long result() const;
    void set_result(long result);
    /// The call that a system call instruction would make with these registers.
    SystemCall next_system_call() const;
    void set_next_system_call(const SystemCall& call);
    /// Whether the pc is still just after the instruction that made system_call(). It is not once the kernel has wound
    /// the thread back to restart the call, or has sent it to a signal handler.
    bool is_just_after_system_call() const;
    /// Sets the pc so that this holds.
    void set_pc_after_system_call(Address pc);

    /// With their names, in the order in which people read them.
    std::vector<std::pair<const char*, std::uint64_t>> named() const;

    user_regs_struct native{}; ///< for the processor's folder only
};

/// As in Registers::named().
extern const char* const pc_name;
/// Of the register behind Registers::slot_pointer(), for messages.
extern const char* const slot_register_name;

/// What a function may use below the stack pointer.
extern const Address red_zone;
/// The stack pointer is always a multiple of this.
extern const Address stack_alignment;
/// What a call instruction puts on the stack.
extern const Address pushed_by_call;

/// Where so many bytes can lie on a thread's stack without harm.
inline Address below_red_zone(Address sp, std::size_t size) { return (sp - red_zone - size) & -stack_alignment; }

/// Where an executable's PT_TLS segment lies, counted from the thread pointer.
Address thread_local_start(const Elf64_Phdr& segment);

/// The thread must be in a ptrace stop. Nothing if it has been killed.
std::optional<Registers> get_registers(int tid);
void set_registers(int tid, const Registers& registers);

} // namespace pleat::arch
