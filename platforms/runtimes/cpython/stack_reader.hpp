#pragma once

#include "common/model/not_sampled.hpp"
#include "platforms/runtimes/cpython/code_objects.hpp"

#include <map>
#include <unordered_set>

namespace pleat::cpython {

struct AddressRange {
    Address begin = 0;
    Address end = 0;

    bool contains(Address address) const { return address >= begin && address < end; }
};

/// Where CPython lies in a process.
struct Placement {
    AddressRange module;
    /// _PyEval_EvalFrameDefault and its parts; none if the module has no symbols.
    std::vector<AddressRange> evaluator{};
    Address runtime = 0; ///< _PyRuntime
};

/// Finds the thread states that a sampled thread runs, in any of the interpreters, and reads their frames.
class StackReader {
public:
    StackReader(RuntimeHost& host, const Layout& layout, const Placement& placement);
    StackReader(const StackReader&) = delete;

    enum class Outcome : std::uint8_t {
        no_python,
        read,
        too_deep,    ///< only the inner frames were read
        not_stopped, ///< the thread has run on since the sample
        not_found,   ///< the interpreter is running, but none of the thread states fits
    };
    /// Appends the frames, and a stand-in for those that it knows of and could not read.
    Outcome read(const NativeStack& stack, std::vector<RuntimeFrame>& frames);
    void thread_ended(TaskId thread) { threads_.erase(thread); }

private:
    struct ThreadState {
        Address address = 0;
        Address posix_thread = 0; ///< tells it from a later one at the same address
    };
    struct Thread {
        std::vector<ThreadState> states; ///< those that it was last found running
        std::uint64_t vain_searches = 0;
    };
    class Sample;

    std::vector<std::size_t> find_evaluators(const NativeStack& stack);
    bool is_worth_search(const Sample& sample, Thread& thread) const;
    void search(Sample& sample);
    RuntimeFrame stand_in(std::size_t native_frame);

    RuntimeHost& host_;
    MemoryReader memory_;
    Layout layout_;
    Placement placement_;
    CodeObjects codes_;
    std::unordered_map<TaskId, Thread> threads_;
    /// The states that searches have passed, by their threads' pthread_t.
    std::map<Address, Address> states_seen_;
    /// The calls that have led to the evaluator. They also tell its cold parts, which may have no symbol.
    std::unordered_set<Address> evaluator_calls_;
};

} // namespace pleat::cpython
