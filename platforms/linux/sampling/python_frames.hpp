#pragma once

#include "platforms/linux/sampling/profile.hpp"
#include "platforms/linux/unwinding/unwinder.hpp"
#include "platforms/runtimes/cpython/frames.hpp"

namespace pleat {

/// Adds the Python functions that one thread is in to its sampled stacks. The thread must be stopped or blocked.
class PythonFrames {
public:
    PythonFrames(const Process& process, Profile& profile, Sink& sink);

    /// Whether the process has a CPython that can be read.
    bool present() { return frames_.find_interpreter(process_.space.modules()); }
    /// Reads the functions that belong to a stack which has just been unwound from `sp`.
    void read(const Unwinder::Trace& trace, Address sp);
    /// Adds them to that stack, each as a caller of the interpreter's frame that runs it.
    void add_to(Stack& stack) const;

private:
    const Process& process_;
    cpython::Frames frames_;
};

} // namespace pleat
