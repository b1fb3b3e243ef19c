#pragma once

#include "platforms/linux/symbols/module_memo.hpp"
#include "platforms/linux/tracing/tracer.hpp"

namespace pleat {

/// The registers that unwinding uses, by DWARF number, as far as they are known.
class KnownRegisters {
public:
    KnownRegisters(Address pc, Address sp);
    explicit KnownRegisters(const Registers& registers);

    std::optional<Address>& operator[](std::size_t number) { return values_[number]; }

private:
    std::array<std::optional<Address>, dwarf_register::none + 1> values_;
};

/// Walks call stacks by the unwind tables, and by frame pointers in code that has none.
class Unwinder {
public:
    explicit Unwinder(Tracer& tracer) : tracer_(tracer) {}

    struct Trace {
        /// An address within the current instruction of each frame, the innermost first.
        std::vector<Address> positions;
        /// The stack pointer that each frame returns with, as far as the frames have callers.
        std::vector<Address> frame_ends;
        /// The copy of the stack was too short, and the rest was read as it is now.
        bool outran_copy = false;
    };

    /// `copy` is the top of the stack as it was when the registers were taken, if the thread has run since.
    Trace unwind(Process& process, KnownRegisters registers, std::span<const std::uint64_t> copy = {});
    /// The module at an address of code, which may have been loaded since the maps were last read.
    const LoadedModule* module_at(Process& process, Address address);

private:
    FrameRule rule_at(const LoadedModule* loaded, Address position);

    Tracer& tracer_;
    ModuleMemo<std::optional<FrameRule>> rules_;
    Nanos next_refresh_ = 0;
};

} // namespace pleat
