#include "platforms/linux/sampling/process_runtimes.hpp"

#include "platforms/runtimes/function_names.hpp"

#include <fmt/core.h>

namespace pleat {

ProcessRuntimes::ProcessRuntimes(const Process& process, Profile& profile, Sink& sink)
    : process_(process), profile_(profile), sink_(sink) {
    for (auto& runtime : make_runtimes(*this)) candidates_.push_back({std::move(runtime)});
}

void ProcessRuntimes::search() {
    if (modules_searched_ == modules().size()) return;
    modules_searched_ = modules().size();
    for (Candidate& candidate : candidates_) candidate.found = candidate.found || candidate.runtime->find();
}

bool ProcessRuntimes::needs_stops() {
    search();
    return std::ranges::any_of(candidates_,
                               [](const Candidate& one) { return one.found && one.runtime->needs_stops(); });
}

bool ProcessRuntimes::is_ready() {
    return std::ranges::all_of(candidates_, [](const Candidate& one) { return !one.found || one.runtime->is_ready(); });
}

std::optional<FrameRule> ProcessRuntimes::frame_rule(const GeneratedFrame& frame) {
    search();
    for (const Candidate& candidate : candidates_)
        if (const auto rule = candidate.found ? candidate.runtime->frame_rule(frame) : std::nullopt) return rule;
    return std::nullopt;
}

bool ProcessRuntimes::is_return_address(Address address) {
    search();
    return std::ranges::any_of(
        candidates_, [&](const Candidate& one) { return one.found && one.runtime->is_return_address(address); });
}

Purpose ProcessRuntimes::purpose_of_wait() const {
    for (const Candidate& candidate : candidates_)
        if (const Purpose purpose = candidate.runtime->purpose_of_wait(); purpose != Purpose::other) return purpose;
    return Purpose::other;
}

std::vector<RuntimeFrame> ProcessRuntimes::read(const Thread& thread, const Unwinder::Trace& trace, StackCopy copy) {
    search();
    const NativeStack stack{thread.task,          copy.top,
                            trace.positions,      trace.frame_ends,
                            trace.frame_pointers, stack_reader(copy, process_.reader()),
                            copy.words.empty(),   trace.complete};
    std::vector<RuntimeFrame> frames;
    for (const Candidate& candidate : candidates_) {
        if (!candidate.found) continue;
        const auto earlier = std::ssize(frames);
        candidate.runtime->read(stack, frames);
        const std::span<const RuntimeFrame> before(frames.data(), static_cast<std::size_t>(earlier));
        const auto is_named = [&](const RuntimeFrame& frame) {
            return std::ranges::binary_search(before, frame.native_frame, {}, &RuntimeFrame::native_frame);
        };
        frames.erase(std::remove_if(frames.begin() + earlier, frames.end(), is_named), frames.end());
        std::ranges::inplace_merge(frames, frames.begin() + earlier, {}, &RuntimeFrame::native_frame);
    }
    return frames;
}

ProcedureId ProcessRuntimes::number(const RuntimeFunction& function) {
    static FunctionNames names; // a name is kept for the whole run, also after its process has ended
    if (const auto admitted = names.admit(function, names_added_)) return profile_.number(*admitted);
    notice(fmt::format("pleat names at most {} interpreted or JIT-compiled functions in a process, and {} on a host; "
                       "the rest are shown as {}",
                       FunctionNames::most_of_process, FunctionNames::most_of_host, other_functions));
    return profile_.number(Path{other_functions});
}

void ProcessRuntimes::thread_ended(TaskId thread) {
    for (const Candidate& candidate : candidates_) candidate.runtime->thread_ended(thread);
}

} // namespace pleat
