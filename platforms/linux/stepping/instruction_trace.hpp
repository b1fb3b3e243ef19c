#pragma once

#include "platforms/linux/stepping/inspector.hpp"
#include "platforms/linux/stepping/instruction_tally.hpp"

namespace pleat {

/// `pleat trace` on this host: which threads are stepped when, and what their steps amount to.
class InstructionTrace final : public Inspector {
public:
    InstructionTrace(EventLoop& loop, Tracer& tracer, Sink& sink, TraceSettings settings);

    bool steps() const override { return true; }
    void enable(const Request& request) override;
    void disable(const Request& request) override;
    void collect() override;
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;

private:
    /// What is traced of a process.
    struct Scope {
        enum class Kind : std::uint8_t { everything, function, marks, bursts };

        Kind kind = Kind::everything;
        std::vector<Address> entries; ///< of the function
        Address marks = 0;            ///< the two words that pleat/trace.h writes to
    };

    struct Traced {
        bool inside = false;
        /// The function's frame ends when the stack pointer passes this.
        Address frame = 0;
        /// Where the stack of a running signal handler starts, which may be anywhere.
        Address handler_stack = 0;
        int burst_left = 0;
        /// The routine to which a PLT entry's instructions go.
        InstructionTally::Routine caller;
    };

    void process_ready(Process& process, const Process* parent) override;
    TrapPlan plan_for(Thread& thread, const Registers& registers) override;
    void stepped(Thread& thread, const Step& step) override;
    void entered_handler(Thread& thread, const Registers& registers) override;
    void hit(Thread& thread, const Registers& registers, Breakpoint breakpoint) override;

    void search_modules(Process& process);
    InstructionTally::Routine routine_at(Process& process, Address address);
    void count(Thread& thread, Traced& traced, const Step& step);
    void arrive(Thread& thread, const Registers& registers, ProcedureId from);
    bool has_left(Traced& traced, const Scope& scope, const Step& step);
    void list(const Thread& thread, const Step& step);
    void print_listing();
    void start_bursts();
    std::string hint_for_function() const;

    const TraceSettings settings_;
    InstructionTally tally_;
    Timer burst_timer_;
    std::map<int, Scope> scopes_;
    std::unordered_map<int, Traced> threads_;
    std::map<RequestId, Request> naming_requests_;
    bool function_found_ = false;
    std::vector<std::string> procedures_seen_; ///< in executables without the function
    std::string why_missing_;                  ///< from the latest of those
    std::vector<std::string> listed_routines_;
    std::string listing_;
    bool registers_wanted_ = true;
};

} // namespace pleat
