#include "platforms/runtimes/cpython/stack_reader.hpp"

#include <algorithm>
#include <bit>

namespace pleat::cpython {
namespace {

/// A read takes a microsecond or two. These are for frames, for their names, and for a search among all threads.
constexpr int most_frame_reads = 500, most_name_reads = 1000, most_search_reads = 4096;
constexpr std::size_t most_interpreters = 256, most_threads = 4096, most_states_seen = 4 * most_threads;
constexpr std::size_t most_evaluator_calls = 256;
/// The newest so many thread states of an interpreter are tried whatever thread they name.
constexpr std::size_t newest_states = 16;
/// A C library keeps a thread's pthread_t just above its stack, with only its thread-local variables between them.
constexpr Address largest_thread_locals = 1 << 20;

} // namespace

/// The calls found so far for one native stack.
class StackReader::Sample {
public:
    Sample(const Layout& layout, const MemoryReader& memory, const NativeStack& native,
           std::vector<std::size_t> evaluator_frames)
        : stack(native), evaluators(std::move(evaluator_frames)), layout_(layout), memory_(memory, most_frame_reads),
          chains_(layout, memory_, stack, evaluators) {}

    /// Adds the state's calls, if they are this thread's and no other state has their native frames.
    void try_state(ThreadState state) {
        if (std::ranges::count(states, state.address, &ThreadState::address) > 0) return;
        const Address posix_thread = memory_.at(state.address + layout_.thread.posix_thread);
        const bool was_ours = state.posix_thread != 0 && state.posix_thread == posix_thread;
        const std::vector<Call> found = chains_.calls_of(state.address, was_ours);
        if (found.empty() || std::ranges::any_of(found, [&](const Call& call) { return has(call.native_frame); }))
            return;
        const auto added = calls.insert(calls.end(), found.begin(), found.end());
        std::ranges::inplace_merge(calls, added, {}, &Call::native_frame);
        states.push_back({state.address, posix_thread});
    }

    /// Whether an evaluator is without calls. The innermost frame may just be starting or ending one.
    bool lacks_calls() const {
        return std::ranges::any_of(evaluators, [&](std::size_t frame) { return frame > 0 && !has(frame); });
    }
    bool is_whole() const { return !calls.empty() && !lacks_calls(); }
    bool is_spent() const { return memory_.is_spent(); }
    Address stack_top() const { return stack.frame_ends.empty() ? stack.sp : stack.frame_ends.back(); }

    const NativeStack& stack;
    const std::vector<std::size_t> evaluators;
    std::vector<Call> calls; ///< the innermost first
    std::vector<ThreadState> states;

private:
    bool has(std::size_t native_frame) const {
        return std::ranges::binary_search(calls, native_frame, {}, &Call::native_frame);
    }

    const Layout& layout_;
    MemoryView memory_;
    FrameChains chains_;
};

StackReader::StackReader(RuntimeHost& host, const Layout& layout, const Placement& placement)
    : host_(host), memory_(host.memory()), layout_(layout), placement_(placement), codes_(host, layout_) {}

std::vector<std::size_t> StackReader::find_evaluators(const NativeStack& stack) {
    std::vector<std::size_t> evaluators;
    for (std::size_t index = 0; index < stack.positions.size(); ++index) {
        const Address position = stack.positions[index];
        if (!placement_.module.contains(position)) continue;
        const Address caller = index + 1 < stack.positions.size() ? stack.positions[index + 1] : 0;
        const bool is_named =
            std::ranges::any_of(placement_.evaluator, [&](AddressRange part) { return part.contains(position); });
        if (is_named && placement_.module.contains(caller) && evaluator_calls_.size() < most_evaluator_calls)
            evaluator_calls_.insert(caller);
        if (is_named || (layout_.version <= 10 && evaluator_calls_.contains(caller))) evaluators.push_back(index);
    }
    return evaluators;
}

bool StackReader::is_worth_search(const Sample& sample, Thread& thread) const {
    if (sample.lacks_calls()) return true;
    if (!sample.calls.empty()) return false;
    // With no evaluator to be seen, the thread is likely one of those that never run Python.
    const auto in_module = [&](Address position) { return placement_.module.contains(position); };
    if (sample.stack.complete && std::ranges::none_of(sample.stack.positions, in_module)) return false;
    ++thread.vain_searches;
    return std::has_single_bit(thread.vain_searches) || thread.vain_searches % 32 == 0;
}

void StackReader::search(Sample& sample) {
    const Address top = sample.stack_top();
    const auto is_above_stack = [&](Address posix_thread) { return posix_thread - top < largest_thread_locals; };
    if (const auto seen = states_seen_.lower_bound(top); seen != states_seen_.end() && is_above_stack(seen->first))
        sample.try_state({seen->second});
    if (states_seen_.size() > most_states_seen) states_seen_.clear();

    MemoryView memory(memory_, most_search_reads);
    const bool had_calls = !sample.calls.empty();
    std::size_t passed = 0;
    Address interpreter = memory.at(placement_.runtime + layout_.first_interpreter);
    for (std::size_t count = 0; interpreter != 0 && count < most_interpreters; ++count) {
        const Address next_interpreter = memory.at(interpreter + layout_.interpreter.next);
        // The main interpreter is the last, and no thread has two states there.
        if (next_interpreter == 0 && had_calls && count == 0) return;
        Address state = memory.at(interpreter + layout_.interpreter.first_thread);
        for (std::size_t age = 0; state != 0; ++age) {
            ++passed;
            if (sample.is_whole() || sample.is_spent() || passed > most_threads) return;
            const Address posix_thread = memory.at(state + layout_.thread.posix_thread);
            const Address next = memory.at(state + layout_.thread.next);
            states_seen_[posix_thread] = state;
            // The oldest is that of the process's first thread, whose pthread_t lies elsewhere.
            const bool is_only_one = passed == 1 && next == 0 && next_interpreter == 0 && sample.lacks_calls();
            if (age < newest_states || next == 0 || is_above_stack(posix_thread))
                sample.try_state({state, is_only_one ? posix_thread : 0});
            state = next;
        }
        interpreter = next_interpreter;
    }
}

RuntimeFrame StackReader::stand_in(std::size_t native_frame) {
    return {host_.number({{unread_frames}, "", {CodeKind::Form::stand_in}}), native_frame};
}

StackReader::Outcome StackReader::read(const NativeStack& stack, std::vector<RuntimeFrame>& frames) {
    Sample sample(layout_, memory_, stack, find_evaluators(stack));
    if (!stack.is_current) {
        if (sample.evaluators.empty()) return Outcome::no_python;
        frames.push_back(stand_in(sample.evaluators.back()));
        return Outcome::not_stopped;
    }

    Thread& thread = threads_[stack.thread];
    for (const ThreadState& state : thread.states) sample.try_state(state);
    if (is_worth_search(sample, thread)) search(sample);
    if (sample.calls.empty()) {
        if (!sample.lacks_calls()) return Outcome::no_python;
        frames.push_back(stand_in(sample.evaluators.back()));
        return Outcome::not_found;
    }
    thread = {sample.states};

    MemoryView memory(memory_, most_name_reads);
    const std::size_t earlier = frames.size();
    for (const Call& call : sample.calls) {
        const auto frame = call.code == 0 ? std::nullopt : codes_.frame_of(call, memory);
        if (frame) frames.push_back(*frame);
        if (frame || (call.code != 0 && !memory.is_spent())) continue;
        frames.push_back(stand_in(call.native_frame));
        return call.code == 0 ? Outcome::too_deep : Outcome::read;
    }
    return frames.size() > earlier ? Outcome::read : Outcome::not_found;
}

} // namespace pleat::cpython
