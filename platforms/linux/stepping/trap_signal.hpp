#pragma once

#include "platforms/linux/tracing/process.hpp"

// Keeps SIGTRAP unblocked and handled in a thread. A trap that finds it blocked makes the kernel drop the program's
// handler, and without a handler or a tracer the trap kills.
namespace pleat {

inline bool is_caught(int tid, int signal) { return in_signal_set(proc_text(tid, "status"), "SigCgt", signal); }
/// The si_code of a SIGTRAP that a stopped thread has yet to take. A PTRACE_INTERRUPT stop is reported before such a
/// signal.
std::optional<int> pending_trap(int tid);

/// Keeps SIGTRAP out of one thread's mask. The thread must be stopped.
class TrapMask {
public:
    void unblock(int tid);
    /// Blocks it again, if the mask is still the one from which it was taken.
    void restore(int tid) const;

private:
    SignalSet own_mask_ = 0;
};

/// Whether the system call that the thread is about to make blocks SIGTRAP, now or in a handler, or changes
/// its handler.
bool call_endangers(const Process& process, const Registers& registers);

/// The C library's functions that make such calls.
class SignalFunctions {
public:
    /// Looks among the modules known so far.
    void find(const Process& process);
    bool found() const { return library_found_; }
    std::vector<Address> entries() const;
    /// Like call_endangers, for a thread at one of the entries.
    bool endanger(const Process& process, const Registers& registers) const;

private:
    bool library_found_ = false;
    Address set_mask_ = 0;
    Address set_action_ = 0;
};

} // namespace pleat
