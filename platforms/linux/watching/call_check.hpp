#pragma once

#include "platforms/linux/stepping/debug_registers.hpp"
#include "platforms/linux/tracing/errand.hpp"
#include "platforms/linux/watching/variable.hpp"
#include "platforms/x86_64/code.hpp"

namespace pleat {

/// Code for routines' entries and exits that compares a variable with a copy. When they differ, and the condition
/// holds as far as the program can tell, it rings a bell: it writes to a byte under a hardware breakpoint.
class CallCheck {
public:
    /// Puts the bell and the copy into the process.
    CallCheck(Errand& errand, const Process& process, const Variable& variable, const Condition& condition);
    /// Takes them out again, once no probe is left to run the code.
    void take_away(Errand& errand) const;

    /// It works at any address, and changes no register or flag.
    const x86::Code& code() const { return code_; }
    Breakpoint bell() const { return {bell_, 1}; }
    /// If so, a thread at the bell has the old value in rdi and the new one in rsi.
    bool passes_values() const { return passes_values_; }
    /// For a thread at the bell: its registers as they were in the routine.
    static Registers programs_registers(const Process& process, Registers registers);

private:
    x86::Code code_;
    Address bell_;
    std::size_t size_; ///< of the bell and the copy
    bool passes_values_;
};

} // namespace pleat
