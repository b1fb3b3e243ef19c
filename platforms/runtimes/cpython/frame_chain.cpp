#include "platforms/runtimes/cpython/frame_chain.hpp"

#include <algorithm>
#include <numeric>

namespace pleat::cpython {
namespace {

constexpr Address word = sizeof(Address);
constexpr std::size_t most_frames = 20'000, most_stack_words = 256 * 1024;
/// An owner from this one up means a frame on the C stack, which runs no function.
constexpr std::uint8_t owned_by_c_stack = 3;
/// From 3.14 the lowest bits of a reference on Python's stack say how it is counted.
constexpr Address reference_tags = 3;
/// So many calls of the interpreter in a row may belong to other thread states.
constexpr std::size_t most_skipped_evaluators = 16;
/// Between one thread's frames and another's lies all the unused stack of one of them.
constexpr Address nearest_other_stack = 64 * 1024;

} // namespace

std::vector<Call> FrameChains::calls_of(Address thread_state, bool was_ours) {
    const Address current = memory_.at(thread_state + layout_.thread.current);
    const Address interpreter = memory_.at(thread_state + layout_.thread.interpreter);
    if (current == 0 || stack_.positions.empty()) return {};
    std::vector<Call> calls =
        layout_.version >= 11 ? calls_by_entry_records(current, was_ours) : calls_by_frame_addresses(current, was_ours);
    for (Call& call : calls) call.interpreter = interpreter;
    return calls;
}

Call FrameChains::call_at(Address frame) {
    const Address instruction = frame + layout_.frame.instruction, copy = layout_.frame.bytecode_copy;
    return {memory_.at(frame + layout_.frame.code) & ~reference_tags,
            layout_.version >= 11 ? memory_.at<std::int64_t>(instruction) : memory_.at<std::int32_t>(instruction),
            copy == 0 ? 0 : memory_.at<std::uint32_t>(frame + copy)};
}

std::optional<std::size_t> FrameChains::native_frame_at(Address address, std::size_t from) const {
    const std::span<const Address> ends = stack_.frame_ends;
    for (std::size_t index = from; index < ends.size(); ++index)
        if (address >= (index == 0 ? stack_.sp : ends[index - 1]) && address < ends[index]) return index;
    return std::nullopt;
}

bool FrameChains::lies_beyond(Address record, bool is_ours) const {
    const Address top = stack_.frame_ends.empty() ? stack_.sp : stack_.frame_ends.back();
    return !stack_.complete && record >= top && (is_ours || record - top < nearest_other_stack);
}

std::vector<Call> FrameChains::calls_by_entry_records(Address current, bool was_ours) {
    const bool has_cframes = layout_.version <= 12, marks_first_frame = layout_.version == 11;
    if (has_cframes && !native_frame_at(current, 0) && !lies_beyond(current, was_ours)) return {};
    Address cframe = current;
    Address frame = has_cframes ? memory_.at(cframe + layout_.cframe.current) : current;

    std::vector<Call> calls;
    std::size_t placed = 0, next_native = 0;
    const auto place = [&](std::size_t native_frame) {
        for (; placed < calls.size(); ++placed) calls[placed].native_frame = native_frame;
        next_native = native_frame + 1;
    };
    std::size_t depth = 0;
    for (; frame != 0 && depth < most_frames && !memory_.is_spent(); ++depth) {
        const auto mark = memory_.at<std::uint8_t>(frame + layout_.frame.entry_mark);
        const bool is_entry = marks_first_frame ? mark != 0 : mark >= owned_by_c_stack;
        if (marks_first_frame || !is_entry) {
            const Call call = call_at(frame);
            if (call.code == 0) break;
            // A function that calls itself is listed once.
            if (placed == calls.size() || calls.back().code != call.code) calls.push_back(call);
        }
        if (is_entry) {
            const Address record = marks_first_frame ? cframe : frame;
            const auto native_frame = native_frame_at(record, next_native);
            if (!native_frame && !lies_beyond(record, was_ours || next_native > 0)) break;
            place(native_frame.value_or(stack_.positions.size()));
            if (marks_first_frame) cframe = memory_.at(cframe + layout_.cframe.previous);
        }
        frame = memory_.at(frame + layout_.frame.previous);
    }

    const auto evaluator = std::ranges::lower_bound(evaluators_, next_native);
    if (evaluator != evaluators_.end() && (was_ours || has_cframes || next_native > 0) &&
        (memory_.is_spent() || depth == most_frames)) {
        calls.emplace_back();
        place(*evaluator);
    }
    calls.resize(placed);
    return calls;
}

bool FrameChains::holds(std::size_t first, std::size_t last, Address value) {
    const std::span<const Address> ends = stack_.frame_ends;
    if (first >= ends.size()) return false;
    if (!stack_words_) {
        std::vector<Address>& words =
            stack_words_.emplace(std::min((ends.back() - stack_.sp) / word, most_stack_words));
        words.resize(stack_.memory(stack_.sp, {reinterpret_cast<std::uint8_t*>(words.data()), words.size() * word}) /
                     word);
    }
    const auto at = [&](Address address) {
        return stack_words_->begin() +
               static_cast<std::ptrdiff_t>(std::min((address - stack_.sp) / word, stack_words_->size()));
    };
    const auto begin = at(first == 0 ? stack_.sp : ends[first - 1]), end = at(ends[std::min(last, ends.size() - 1)]);
    return begin < end && std::find(begin, end, value) != end;
}

/// The caller of the interpreter needs the frame again afterwards. So its address is in the caller's own frame, or in a
/// register that the interpreter has saved in its. Further in it may be anywhere, so the search starts from outside.
std::vector<Call> FrameChains::calls_by_frame_addresses(Address innermost, bool was_ours) {
    const bool is_on_stack = holds(0, SIZE_MAX, innermost);
    if (!is_on_stack && (stack_.complete || !was_ours)) return {};
    std::vector<Address> frames;
    std::vector<Call> calls;
    for (Address frame = innermost; frame != 0; frame = memory_.at(frame + layout_.frame.previous)) {
        frames.push_back(frame);
        calls.push_back(frames.size() < most_frames ? call_at(frame) : Call{});
        if (calls.back().code == 0) break;
    }
    if (memory_.is_spent() && calls.back().code != 0) {
        frames.push_back(0);
        calls.emplace_back();
    }
    const bool is_cut = calls.back().code == 0;
    if (is_cut && !memory_.is_spent() && frames.size() < most_frames) return {};

    // Without symbols, any frame may be the interpreter's.
    std::vector<std::size_t> all_frames(evaluators_.empty() ? stack_.frame_ends.size() : 0);
    std::iota(all_frames.begin(), all_frames.end(), 0);
    std::span<const std::size_t> left = evaluators_.empty() ? all_frames : evaluators_;
    if (is_cut) left = left.first(std::min(left.size(), frames.size()));
    std::optional<std::size_t> native_frame;
    if (is_cut && !left.empty()) native_frame = left.back();
    if (!stack_.complete) native_frame = stack_.positions.size();
    for (std::size_t index = frames.size(); index-- > 0;) {
        const std::size_t most_tries = native_frame ? most_skipped_evaluators : left.size();
        for (std::size_t tries = 1; calls[index].code != 0 && tries <= std::min(most_tries, left.size()); ++tries) {
            const std::size_t evaluator = left[left.size() - tries];
            if (!holds(evaluator, evaluator + 1, frames[index])) continue;
            native_frame = evaluator;
            left = left.first(left.size() - tries);
            break;
        }
        if (!native_frame) return {};
        // A frame that no interpreter runs, as Cython makes for tracing, stays with its caller.
        calls[index].native_frame = *native_frame;
    }
    return calls;
}

} // namespace pleat::cpython
