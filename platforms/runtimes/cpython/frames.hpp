#pragma once

#include "common/model/source.hpp"
#include "platforms/elf/loaded_module.hpp"
#include "platforms/elf/memory_reader.hpp"

#include <unordered_map>

// The native stack of a Python program shows only the interpreter. The Python functions are in CPython's own lists of
// frames, which are read here from outside, by a table of offsets for each minor version.
//
// Those lists change as the thread runs, so it must be stopped or blocked. Even then they may be half made, so every
// walk is bounded. A version that the table lacks gives no frames.
namespace pleat::cpython {

struct Layout;

struct FunctionName {
    std::string module; ///< `json/decoder.py`
    std::string file;
    std::string function;
};

/// A stack that has just been unwound from `sp`, the innermost frame first.
struct NativeStack {
    Address sp = 0;
    std::span<const Address> positions;
    std::span<const Address> frame_ends;
};

/// The Python functions that one thread is in.
class Frames {
public:
    struct Call {
        ProcedureId procedure = any_procedure;
        std::size_t interpreter_frame = 0; ///< the index of the native frame that runs it
    };

    /// `number` is called when a function is first seen.
    Frames(MemoryReader memory, std::function<ProcedureId(const FunctionName&)> number)
        : memory_(std::move(memory)), number_(std::move(number)) {}

    /// Whether a CPython that can be read is among the modules. Call it before read().
    bool find_interpreter(std::span<const LoadedModule> modules);
    void read(const NativeStack& stack);
    /// As of the last read(), the innermost first.
    const std::vector<Call>& calls() const { return calls_; }

private:
    /// A code object may be freed and its address used again, so it is known by what it holds too.
    struct Code {
        std::array<std::uint64_t, 3> identity{};
        ProcedureId procedure = any_procedure;
    };

    Address word_at(Address address) const;
    bool read_thread(Address thread_state, const NativeStack& stack);
    ProcedureId procedure_of(Address code);
    std::string text_of(Address string) const;

    MemoryReader memory_;
    std::function<ProcedureId(const FunctionName&)> number_;

    std::size_t modules_searched_ = 0;
    const Layout* layout_ = nullptr;
    Address begin_ = 0; ///< of the interpreter's module
    Address end_ = 0;
    Address runtime_ = 0;
    Address code_type_ = 0;
    Address thread_state_ = 0; ///< where this thread's was last found
    std::unordered_map<Address, Code> codes_;
    std::vector<Call> calls_;
};

} // namespace pleat::cpython
