#pragma once

#include "platforms/runtimes/cpython/layout.hpp"
#include "platforms/runtimes/cpython/memory_view.hpp"
#include "platforms/runtimes/runtime.hpp"

namespace pleat::cpython {

/// One of the interpreter's frames, before it has a name.
struct Call {
    Address code = 0;             ///< 0 stands for frames that there was no time to read
    std::int64_t instruction = 0; ///< as in the frame
    std::uint32_t bytecode_copy = 0;
    Address interpreter = 0;
    std::size_t native_frame = 0;
};

/// Follows the frames of thread states, and finds for each the native frame that runs it.
///
/// From 3.11, each C call of the interpreter keeps a record on the C stack. Earlier, each frame has a C call of its
/// own, which keeps the frame's address there. So the stack itself tells whether a thread state is this thread's: in
/// any pid namespace, after a fork, and when a thread runs a state that another has made.
class FrameChains {
public:
    /// `evaluators` are the native frames of _PyEval_EvalFrameDefault, the innermost first.
    FrameChains(const Layout& layout, MemoryView& memory, const NativeStack& stack,
                std::span<const std::size_t> evaluators)
        : layout_(layout), memory_(memory), stack_(stack), evaluators_(evaluators) {}

    /// The innermost first. None if the state is another thread's. One that `was_ours` at an earlier sample is still
    /// taken for this thread's where the stack is too short to tell.
    std::vector<Call> calls_of(Address thread_state, bool was_ours);

private:
    Call call_at(Address frame);
    std::vector<Call> calls_by_entry_records(Address current, bool was_ours);
    std::vector<Call> calls_by_frame_addresses(Address innermost, bool was_ours);
    std::optional<std::size_t> native_frame_at(Address address, std::size_t from) const;
    /// Whether a record is in the part of this thread's stack that could not be unwound.
    bool lies_beyond(Address record, bool is_ours) const;
    /// Whether a word of the native frames from `first` to `last` has this value.
    bool holds(std::size_t first, std::size_t last, Address value);

    const Layout& layout_;
    MemoryView& memory_;
    const NativeStack& stack_;
    std::span<const std::size_t> evaluators_;
    std::optional<std::vector<Address>> stack_words_;
};

} // namespace pleat::cpython
