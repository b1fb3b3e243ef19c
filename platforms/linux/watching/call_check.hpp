#pragma once

#include "platforms/arch/arch.hpp"
#include "platforms/arch/stepping.hpp"
#include "platforms/linux/tracing/remote_syscalls.hpp"
#include "platforms/linux/watching/variable.hpp"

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
    const arch::Code& code() const { return code_; }
    arch::Breakpoint trigger() const { return {trigger_, 1}; }
    /// If so, arch::change_at_trigger() tells the old value and the new.
    bool passes_values() const { return passes_values_; }
    /// For a thread at the trigger: its registers as they were in the routine.
    static Registers programs_registers(const Process& process, const Registers& at_trigger);

private:
    arch::Code code_;
    Address trigger_;
    std::size_t size_; ///< of the trigger and the copy
    bool passes_values_ = false;
};

} // namespace pleat
