#pragma once

#include "common/model/source.hpp"
#include "platforms/elf/loaded_module.hpp"
#include "platforms/elf/memory_reader.hpp"
#include "platforms/runtimes/purpose.hpp"

// A native stack shows an interpreter and not the functions that it runs, and a JIT compiler's code lies in no module.
//
// Each language's Runtime, in a folder of its own, reads what is missing from the program's memory or files: how to
// step out of generated code, and which of the language's functions each native frame stands for. runtimes.cpp lists
// them.
//
// A Runtime never writes to the program. What it reads may be half made, damaged or hostile, so every walk is bounded,
// and a frame that is in doubt is left out.
namespace pleat {

/// A function of a language's own.
struct RuntimeFunction {
    Path procedure;   ///< `json/decoder.py`, `decode`
    std::string file; ///< its source, as the program knows it; empty if unknown
    CodeKind kind;
};

/// A call of such a function.
struct RuntimeFrame {
    ProcedureId procedure = any_procedure;
    /// The index of the native frame that runs it. It takes the place of one that lies in no module, and stands as
    /// the caller of any other. One past the last is for a call in the part of a stack that could not be unwound.
    std::size_t native_frame = 0;
    std::uint32_t line = 0; ///< that is being run, in the function's file; 0 if unknown
    bool inlined = false;   ///< into the next frame
};

/// A stack that has just been unwound from `sp`, the innermost frame first.
struct NativeStack {
    TaskId thread = 0;
    Address sp = 0;
    std::span<const Address> positions;
    std::span<const Address> frame_ends;
    std::span<const Address> frame_pointers; ///< 0 where unknown
    /// Reads the stack as it was at the sample.
    MemoryReader memory;
    /// The thread is still where the sample found it, so its other memory is as it was too.
    bool is_current = false;
    /// It reaches the start of its thread.
    bool complete = true;
};

/// A frame whose code lies in no module.
struct GeneratedFrame {
    Address position = 0;
    Address sp = 0;
    std::optional<Address> frame_pointer;
    bool interrupted = false; ///< it may be at any instruction, and not only at a call
    const MemoryReader& stack;
    /// By DWARF number, as far as they are known.
    std::span<const std::optional<Address>> registers{};
};

/// What a Runtime may ask of the process that it reads.
class RuntimeHost {
public:
    virtual ~RuntimeHost() = default;

    virtual int pid() const = 0;
    virtual MemoryReader memory() const = 0;
    virtual std::span<const LoadedModule> modules() const = 0;
    virtual ProcedureId number(const RuntimeFunction& function) = 0;
    /// For the summary, as when a version cannot be read.
    virtual void notice(const std::string& text) = 0;
};

/// One language's runtime in one process.
class Runtime {
public:
    virtual ~Runtime() = default;

    /// Looks for it among the host's modules, whenever those have changed and until it has been found.
    virtual bool find() = 0;
    /// Not while names that it will soon have are still being read.
    virtual bool is_ready() { return true; }
    /// Whether its frames lie outside the stack, so that a thread must be stopped or blocked while they are read.
    virtual bool needs_stops() const { return false; }
    /// Nothing for code that is not this runtime's, and an empty rule for a frame whose caller cannot be told. It is
    /// asked for each such frame of a stack, the innermost first, and then read() is called for that stack.
    virtual std::optional<FrameRule> frame_rule(const GeneratedFrame&) { return std::nullopt; }
    /// Whether a call in this runtime's generated code returns to that address.
    virtual bool is_return_address(Address) { return false; }
    /// Appends the calls on this stack, the innermost first.
    virtual void read(const NativeStack& stack, std::vector<RuntimeFrame>& frames) = 0;
    /// What a thread waits for, if it is blocked on a lock or a condition with the stack that was last read.
    virtual Purpose purpose_of_wait() const { return Purpose::other; }
    virtual void thread_ended(TaskId) {}
};

/// One of each, none of them found yet. Where two name the same generated code, the earlier one counts.
std::vector<std::unique_ptr<Runtime>> make_runtimes(RuntimeHost& host);

} // namespace pleat
