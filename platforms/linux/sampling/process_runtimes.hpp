#pragma once

#include "platforms/linux/sampling/profile.hpp"
#include "platforms/linux/unwinding/unwinder.hpp"

namespace pleat {

/// The language runtimes that one process has.
class ProcessRuntimes final : public RuntimeHost, public GeneratedCode {
public:
    ProcessRuntimes(const Process& process, Profile& profile, Sink& sink);

    /// As in Runtime, for any of them.
    bool needs_stops();
    /// Whether the stack that was last read has all the names that it will get.
    bool is_ready();
    std::optional<FrameRule> frame_rule(const GeneratedFrame& frame) override;
    bool is_return_address(Address address) override;
    Purpose purpose_of_wait() const;
    /// The calls that belong to a stack which has just been unwound from the top of `copy`, the innermost first.
    std::vector<RuntimeFrame> read(const Thread& thread, const Unwinder::Trace& trace, StackCopy copy);
    void thread_ended(TaskId thread);

    int pid() const override { return process_.pid; }
    MemoryReader memory() const override { return process_.reader(); }
    std::span<const LoadedModule> modules() const override { return process_.space.modules(); }
    ProcedureId number(const RuntimeFunction& function) override;
    void notice(const std::string& text) override { sink_.notice(text); }

private:
    struct Candidate {
        std::unique_ptr<Runtime> runtime;
        bool found = false;
    };

    void search();

    const Process& process_;
    Profile& profile_;
    Sink& sink_;
    std::vector<Candidate> candidates_;
    std::size_t modules_searched_ = 0;
    std::size_t names_added_ = 0;
};

} // namespace pleat
