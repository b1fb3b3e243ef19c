#pragma once

#include "platforms/runtimes/runtime.hpp"

#include <unordered_map>

// The native stack of a Python program shows only the interpreter. The Python functions are in CPython's own lists of
// frames, which are read here from outside, by a table of offsets for each minor version.
//
// Those lists change as the thread runs, so it must be stopped or blocked. Even then they may be half made, so every
// walk is bounded. A version that the table lacks gives no frames.
namespace pleat::cpython {

struct Layout;

class Frames final : public Runtime {
public:
    explicit Frames(RuntimeHost& host) : host_(host), memory_(host.memory()) {}

    bool find() override;
    bool needs_stops() const override { return true; }
    void read(const NativeStack& stack, std::vector<RuntimeFrame>& frames) override;
    void thread_ended(TaskId thread) override { thread_states_.erase(thread); }

private:
    /// A code object may be freed and its address used again, so it is known by what it holds too.
    struct Code {
        std::array<std::uint64_t, 3> identity{};
        ProcedureId procedure = any_procedure;
    };

    Address word_at(Address address) const;
    bool read_thread(Address thread_state, const NativeStack& stack, std::vector<RuntimeFrame>& frames);
    ProcedureId procedure_of(Address code);
    std::string text_of(Address string) const;

    RuntimeHost& host_;
    MemoryReader memory_;

    const Layout* layout_ = nullptr;
    Address begin_ = 0; ///< of the interpreter's module
    Address end_ = 0;
    Address runtime_ = 0;
    Address code_type_ = 0;
    std::unordered_map<TaskId, Address> thread_states_; ///< where they were last found
    std::unordered_map<Address, Code> codes_;
};

} // namespace pleat::cpython
