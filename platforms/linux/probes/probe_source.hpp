#pragma once

#include "platforms/arch/arch.hpp"
#include "platforms/linux/tracing/tracer.hpp"

// Exact counts and times need code that runs in the program, which was not built for it and must not be harmed by it.
//
// Each address space has an Image. A probe gets in by these steps:
//  1. While the program runs, the Image's Plan finds the functions that a request names (Selection), compiles the
//     metric's recipes (ProbeSet), and chooses the entries and exits where they run (ProbePoints).
//  2. An AllStop stops every thread, for about a millisecond at a time. Remote system calls map memory for the code
//     (CodeMemory) and a Slot of Accumulators for each thread (DataMemory, ProbedThreads).
//  3. The Plan hands out a few functions' hooks. The Patcher lays out each function's jumps, writes its trampoline,
//     moves any thread that stands among the replaced instructions, and writes the jumps.
//  4. The threads run on and count in their own slots, which the SlotReader reads without a stop.
// At a new library, an exec or an unknown tail call, a thread waits in its probe for the daemon (Rendezvous).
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
    /// Rendezvous until all processes have their probes, or are marked for what they lack.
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
