#pragma once

#include "platforms/arch/stepping.hpp"
#include "platforms/linux/stepping/disassembly.hpp"
#include "platforms/linux/stepping/fallback_handler.hpp"
#include "platforms/linux/stepping/shared_processor.hpp"
#include "platforms/linux/stepping/trap_signal.hpp"

#include <unordered_map>

// `pleat trace` and `pleat watch` stop threads by the step flag and the debug registers. Both outlive the tracer, and a
// SIGTRAP that nobody handles kills the program.
//
// Traps first installs a FallbackHandler for SIGTRAP in the program, and has a Guardian process stand by to clear the
// debug registers. It then stops each thread as the TrapHandler's plan says. Simple instructions are emulated, to save
// traps.
//
// No thread gets a trap before its process has the fallback handler, or while it blocks SIGTRAP. The program's own
// SIGTRAPs go to its own handler.
namespace pleat {

/// When a thread is to stop.
struct TrapPlan {
    bool step = false; ///< after every instruction
    std::vector<Breakpoint> breakpoints;
};

/// An instruction that a thread has run.
struct Step {
    const Operation& operation;
    const Registers& before;
    const Registers& after;
    /// As in Valgrind, a repeated instruction counts once a round, and once more for finding the count used up.
    std::uint64_t executions = 1;
    /// It touches no memory, and we ran it in the thread's place.
    bool emulated = false;
};

/// The callbacks by which `pleat watch` and `pleat trace` choose where threads stop, and hear of those stops.
class TrapHandler {
public:
    virtual ~TrapHandler() = default;

    /// No thread of it has had a plan yet. `parent` is set after a fork. In any of these, an Error leads to failed().
    virtual void process_ready(Process& process, const Process* parent) = 0;
    /// For a new thread, after Traps::replan, and now and then for any.
    virtual TrapPlan plan_for(Thread& thread, const Registers& registers) = 0;
    virtual void stepped(Thread& thread, const Step& step) = 0;
    /// A thread that is being stepped stands at the start of a signal handler.
    virtual void entered_handler(Thread&, const Registers&) {}
    virtual void hit(Thread& thread, const Registers& registers, Breakpoint breakpoint) = 0;
    virtual void failed(Process& process, const std::string& reason) = 0;
};

/// Stops threads by the step flag and the debug registers, in such a way that neither our death nor a detach leaves
/// anything that ends the program.
class Traps final : public ProcessObserver {
public:
    Traps(EventLoop& loop, Tracer& tracer, TrapHandler& handler);

    /// Readies the processes that have just been attached to, which otherwise happens at the loop's next turn.
    void ready_new_processes();
    /// For a thread that is stopped.
    void follow(Thread& thread, const Registers& registers, TrapPlan plan);
    /// Asks for a new plan for each thread, as soon as it can be stopped.
    void replan(Process& process);
    /// The same at once, when all are stopped.
    void replan_stopped(Process& process);
    /// From process_ready until it is being let go.
    bool is_active(const Process& process) const { return processes_.at(process.pid).active; }
    /// Whether a thread that is being stepped has started on an instruction that stores into the range.
    bool is_writing(const Thread& thread, Address begin, std::size_t size) const;
    /// Calls `work` with all threads stopped and one of them ready for remote system calls. Not for use in a callback.
    void with_remote_syscalls(int pid, const std::function<void(RemoteSyscalls&, Process&)>& work);

    void process_started(Process& process, Process* parent) override;
    void thread_started(Thread& thread) override;
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;
    void detaching(Process& process) override;
    bool needs_tracing(const Process&) const override { return true; }
    bool has_changed_code(const Process&) const override { return true; }
    bool signalled(Thread& thread, int signal) override;
    void at_system_call(Thread& thread, const Registers& registers) override;

private:
    struct ProcessState {
        FallbackHandler fallback;
        SignalFunctions functions;
        bool needs_fallback = false;
        Tracer::Hold until_prepared;
        bool active = false;
        Nanos started = now();
        Nanos next_check = 0;
    };

    struct ThreadState {
        TrapPlan plan;
        DebugRegisters debug_registers;
        TrapMask mask;
        Operation operation; ///< under way
        Registers before{};
        bool ever_stepped = false;
        bool runs_to_end = false; ///< it runs a repeated instruction without steps, to a breakpoint at its end
        bool disarmed = false;    ///< without breakpoints until a system call that endangers the fallback is over
        bool in_call = false;     ///< a system call that is stepped, or for which it is disarmed, has begun
    };

    void attempt(Process& process, const std::function<void()>& work);
    /// Holds the process until prepare() has installed the fallback handler again and given each thread its plan.
    void request_fallback(Process& process);
    void prepare_those(bool (*chosen)(const Process&));
    void prepare(Process& process);
    Thread* thread_for_remote_syscalls(Process& process) const;
    void review();

    void request_plan(Thread& thread);
    void set_breakpoints(const Thread& thread, ThreadState& trapped);
    void start_step(Thread& thread, ThreadState& trapped, const Registers& registers);
    void finish_step(Thread& thread, ThreadState& trapped, const Registers& after, bool emulated = false);
    void emulate_ahead(Thread& thread, ThreadState& trapped, Address last_run);
    /// Whether we caused a SIGTRAP with this si_code.
    bool is_ours(int tid, int code) const;
    void take_trap(Thread& thread, ThreadState& trapped, int code, const Registers& registers);
    void prepare_for_handler(Thread& thread, ThreadState& trapped, const Registers& registers);
    void enter_handler(Thread& thread, const Registers& registers);
    void leave_call(Thread& thread, ThreadState& trapped, const Registers& registers);

    Tracer& tracer_;
    TrapHandler& handler_;
    Timer ready_timer_;
    Timer review_timer_;
    Guardian guardian_;
    SharedProcessor processor_{guardian_};
    std::map<int, ProcessState> processes_;
    std::unordered_map<int, ThreadState> threads_;
};

} // namespace pleat
