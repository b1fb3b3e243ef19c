#pragma once

#include "platforms/linux/tracing/tracer.hpp"
#include "platforms/linux/unwinding/stack_walker.hpp"

namespace pleat {

/// Walks the stacks of traced processes, and rereads their maps when a stack leads to code that is not yet known.
class Unwinder {
public:
    explicit Unwinder(Tracer& tracer) : tracer_(tracer) {}

    using Trace = StackWalker::Trace;

    /// `copy` is the top of the stack as it was when the registers were taken, if the thread has run since.
    Trace unwind(Process& process, KnownRegisters registers, std::span<const std::uint64_t> copy = {},
                 GeneratedCode* generated = nullptr);
    /// The module at an address of code, which may have been loaded since the maps were last read.
    const LoadedModule* module_at(Process& process, Address address);

private:
    Tracer& tracer_;
    StackWalker walker_;
    Nanos next_refresh_ = 0;
};

} // namespace pleat
