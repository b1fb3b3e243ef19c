#pragma once

#include "platforms/linux/sampling/profile.hpp"
#include "platforms/linux/sampling/unwinder.hpp"

namespace pleat {

struct PythonLayout;

/// The Python functions that one thread is in, as read from CPython's own records. Those change as the thread runs,
/// so it must be stopped or blocked.
class PythonFrames {
public:
    PythonFrames(const Process& process, Profile& profile, Sink& sink)
        : process_(process), profile_(profile), sink_(sink) {}

    /// Whether the process has a CPython that can be read.
    bool present();
    /// Reads the functions that belong to a stack which has just been unwound from `sp`.
    void read(const Unwinder::Trace& trace, Address sp);
    /// Adds them to that stack, each as a caller of the interpreter's frame that runs it.
    void add_to(Stack& stack) const;

private:
    struct Call {
        ProcedureId procedure = any_procedure;
        std::size_t interpreter_frame = 0; ///< its index in the unwound stack
    };
    /// A code object may be freed and its address used again, so it is known by what it holds too.
    struct Code {
        std::array<std::uint64_t, 3> identity{};
        ProcedureId procedure = any_procedure;
    };

    Address word_at(Address address) const { return process_.read_word(address).value_or(0); }
    bool read_thread(Address thread_state, const Unwinder::Trace& trace, Address sp);
    ProcedureId procedure_of(Address code);
    std::string text_of(Address string) const;

    const Process& process_;
    Profile& profile_;
    Sink& sink_;

    std::size_t modules_searched_ = 0;
    const PythonLayout* layout_ = nullptr;
    Address runtime_ = 0;
    Address code_type_ = 0;
    Address thread_state_ = 0; ///< where this thread's was last found
    std::unordered_map<Address, Code> codes_;
    std::vector<Call> calls_; ///< the innermost first
};

} // namespace pleat
