#pragma once

#include "platforms/arch/slot.h"
#include "platforms/x86_64/probe_frame.h"

#include <cerrno>
#include <cstdint>
#include <ctime>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

// For C++ that is injected into a program and called by its probes. See `call_out` in asm/expressions.s.
namespace pleat::arch {

/// What such code returns: an amount to add, and 1 if some of it could not be worked out.
struct Term {
    std::int64_t value;
    std::uint64_t unknown;
};

/// The registers and the stack of the function in which the probe runs.
struct ProbeFrame {
    const std::uint64_t* saved;

    /// The same at a call's entry and at its exit.
    std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(saved); }
    std::uint64_t return_address() const { return in_probe(PROBE_DEPTH); }
    std::uint64_t result() const { return in_probe(SAVED_RAX); }

    /// An integer argument, from 0, at the entry.
    std::uint64_t argument(int index) const {
        switch (index) {
        case 0: return saved[REG_RDI];
        case 1: return saved[REG_RSI];
        case 2: return in_probe(SAVED_RDX);
        case 3: return in_probe(SAVED_RCX);
        case 4: return saved[REG_R8];
        case 5: return saved[REG_R9];
        default: return in_probe(PROBE_DEPTH + 8 * (index - 5));
        }
    }

    std::uint64_t in_probe(int offset) const { return saved[REG_CSGSFS + 1 + offset / 8]; }
};

template <class Word>
Word read_slot(std::uint64_t offset) {
    Word word;
    asm volatile("mov %%gs:(%1), %0" : "=r"(word) : "r"(offset));
    return word;
}

template <class Word>
void write_slot(std::uint64_t offset, Word word) {
    asm volatile("mov %0, %%gs:(%1)" : : "r"(word), "r"(offset));
}

/// Has the kernel read the aligned word, in a wait that ends at once.
inline bool is_readable(std::uint64_t address) {
    const timespec no_time{};
    long result = SYS_futex;
    asm volatile("mov %4, %%r10; syscall"
                 : "+a"(result)
                 : "D"(address), "S"(FUTEX_WAIT_PRIVATE), "d"(-1), "r"(&no_time)
                 : "rcx", "r10", "r11", "memory");
    return result == -EAGAIN;
}

/// Keeps the floating-point registers, which may hold arguments, across calls of the program's own functions.
class SavedVectorRegisters {
public:
    SavedVectorRegisters() { asm volatile("fxsave64 %0" : "=m"(area_) : : "memory"); }
    ~SavedVectorRegisters() { asm volatile("fxrstor64 %0" : : "m"(area_) : "memory"); }
    SavedVectorRegisters(const SavedVectorRegisters&) = delete;

private:
    alignas(16) char area_[512];
};

} // namespace pleat::arch
