#pragma once

#include "platforms/linux/tracing/process.hpp"
#include "platforms/linux/unwinding/frame_rules.hpp"
#include "platforms/linux/unwinding/stack_memory.hpp"
#include "platforms/runtimes/runtime.hpp"

// Samples, watch reports and the removal of probes all need a thread's callers, and most code keeps no frame pointer.
//
// Each step takes a rule for the frame's address, and computes the caller's registers from it. The rule comes from the
// module's tables, or else from the function's own instructions (frame_rules). Generated code has its runtime's rule,
// or a frame pointer. The kernel shows only the pc and the stack pointer of a blocked thread, so there a frame pointer
// is searched for on the stack.
//
// Nothing read from a stack is trusted. A caller counts only if its address follows a call, and its frame lies above
// its callee's or the rule says that stacks change there. Otherwise the walk ends, and the trace is not complete.
// StackWalker knows no live process; Unwinder applies it to one.
namespace pleat {

/// The registers that unwinding uses, by DWARF number, as far as they are known.
class KnownRegisters {
public:
    KnownRegisters(Address pc, Address sp);
    explicit KnownRegisters(const Registers& registers);

    std::optional<Address>& operator[](std::size_t number) { return values_[number]; }
    const std::optional<Address>& operator[](std::size_t number) const { return values_[number]; }
    std::span<const std::optional<Address>> all() const { return values_; }

private:
    std::array<std::optional<Address>, dwarf_register::none + 1> values_;
};

/// What a walk needs to know of the program whose stack it reads.
class UnwindTarget {
public:
    virtual ~UnwindTarget() = default;

    /// Returns how many bytes could be read.
    virtual std::size_t read(Address address, std::span<std::uint8_t> bytes) const = 0;
    /// Among the modules known so far.
    virtual const LoadedModule* known_module_at(Address address) const = 0;
    /// For an address that should be code. It may look for new modules, which invalidates earlier results.
    virtual const LoadedModule* module_at(Address address) = 0;
    virtual bool is_code(Address address) const = 0;
    /// As Process::leave_probe_code.
    virtual void leave_probe_code(Address& pc, Address& sp) const = 0;
};

/// Knows the frames of code that lies in no module.
class GeneratedCode {
public:
    virtual ~GeneratedCode() = default;

    /// As in Runtime.
    virtual std::optional<FrameRule> frame_rule(const GeneratedFrame& frame) = 0;
    virtual bool is_return_address(Address) { return false; }
};

class StackWalker {
public:
    struct Trace {
        /// An address within the current instruction of each frame, the innermost first.
        std::vector<Address> positions;
        /// The stack pointer that each frame returns with, as far as the frames have callers.
        std::vector<Address> frame_ends;
        /// Each frame's own; 0 where it is unknown.
        std::vector<Address> frame_pointers;
        /// The copy of the stack was too short, and the rest was read as it is now.
        bool outran_copy = false;
        /// The last position is where the thread or coroutine began.
        bool complete = false;
        /// .eh_frame gave each step.
        bool by_unwind_tables = true;
    };

    Trace walk(UnwindTarget& target, const KnownRegisters& registers, StackCopy copy,
               GeneratedCode* generated = nullptr);

private:
    FrameRules rules_;
};

} // namespace pleat
