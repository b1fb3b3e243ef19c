#pragma once

#include "platforms/linux/stepping/debug_registers.hpp"
#include "platforms/linux/tracing/remote_syscalls.hpp"
#include "platforms/linux/watching/variable.hpp"
#include "platforms/x86_64/code.hpp"

namespace pleat {

/// Code for routines' entries and exits that compares a variable with a copy. When they differ, and the condition
/// holds as far as the program can tell, it writes to the trigger, a byte under a hardware breakpoint.
class CallCheck {
public:
    /// Puts the trigger and the copy into the process.
    CallCheck(RemoteSyscalls& remote, const Process& process, const Variable& variable, const Condition& condition);
    /// Takes them out again, once no probe is left to run the code.
    void remove(RemoteSyscalls& remote) const;

    /// It works at any address, and changes no register or flag.
    const x86::Code& code() const { return code_; }
    Breakpoint trigger() const { return {trigger_, 1}; }
    /// If so, a thread at the trigger has the old value in rdi and the new one in rsi.
    bool passes_values() const { return passes_values_; }
    /// For a thread at the trigger: its registers as they were in the routine.
    static Registers programs_registers(const Process& process, Registers registers);

private:
    x86::Code code_;
    Address trigger_;
    std::size_t size_; ///< of the trigger and the copy
    bool passes_values_;
};

} // namespace pleat
