#pragma once

#include "platforms/arch/arch.hpp"
#include "platforms/linux/tracing/tracer.hpp"

// Exact counts and times need code that runs in the program, which was not built for it and must not be harmed by it.
//
// Each address space has an Image. Its Plan turns the requests into the code wanted in each function, while the program
// runs. Its Patcher writes the trampolines and jumps during an AllStop of about a millisecond. Probes add to
// Accumulators in the thread's own Slot, which the Meter reads without a stop.
//
// The code must be right after each single write. Each patch is recorded in the process, so that any daemon can remove
// it (clean_up). Return addresses are never changed. A function that cannot be probed safely is refused, and a figure
// that may lack calls is marked.
namespace pleat {

/// The metrics that have recipes, measured by probes in the programs' code.
class ProbeSource final : public Source, public ProcessObserver {
public:
    ProbeSource(EventLoop& loop, Tracer& tracer, Sink& sink);
    ~ProbeSource() override;

    void enable(const Request& request) override;
    void disable(const Request& request) override;
    void limit_cost(CostLimit limit) override;
    void collect() override;
    /// Waits until all processes have their probes, or are marked for what they lack.
    void catch_up();
    /// Has a thread that is about to make a child with CLONE_UNTRACED resume in the mode to_system_call.
    void watch_untraced_clones(Process& process);
    /// Runs `code`, which keeps all registers and flags, at the entry and the returns of each of the module's
    /// functions until the process is let go. Returns how many functions could not take it.
    std::size_t run_at_calls(Process& process, const Module& module, const arch::Code& code);

    void process_started(Process& process, Process* parent) override;
    void thread_started(Thread& thread) override;
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;
    void detaching(Process& process) override;
    bool needs_tracing(const Process& process) const override;
    bool has_changed_code(const Process& process) const override;
    bool signalled(Thread& thread, int signal) override;

private:
    struct State;
    std::unique_ptr<State> state_;
};

} // namespace pleat
