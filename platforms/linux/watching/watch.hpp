#pragma once

#include "common/model/watch.hpp"
#include "platforms/linux/stepping/inspector.hpp"
#include "platforms/linux/watching/call_check.hpp"
#include "platforms/linux/watching/catch_report.hpp"

#include <set>

// `pleat watch` must find a variable by its source name, and catch each write that changes it, in a program that runs
// at nearly full speed.
//
// Debug information or symbols give its address and type (declarations, variable). A variable that fits the debug
// registers is watched by them. A wider one is compared with a copy at each routine's entry and exit (call_check). On
// request, it is compared after each instruction.
//
// Threads are stopped only through stepping/traps. The search for the variable is repeated as libraries are loaded,
// until it succeeds.
namespace pleat {

/// `pleat watch`: catches the changes of a variable that meet a condition, in every process that has it.
class Watch final : public Inspector {
public:
    /// Puts code at the entry and exits of each of a module's functions. Returns how many could not take it.
    using RunAtCalls = std::function<std::size_t(Process&, const Module&, const arch::Code&)>;

    Watch(EventLoop& loop, Tracer& tracer, Sink& sink, RunAtCalls run_at_calls, WatchSettings settings);

    bool steps() const override { return settings_.by == "steps"; }
    void collect() override;
    void thread_ending(Thread& thread, Ending ending) override;
    void process_ending(Process& process, Ending ending) override;

private:
    enum class Method : std::uint8_t { hardware, calls, steps };

    /// Where the variable is, and what it was last seen to hold.
    struct Instance {
        Address address = 0;
        std::vector<std::uint8_t> value;
        int last_writer = 0;
    };

    struct Target {
        Variable variable;
        Condition condition;
        Method method;
        std::map<int, Instance> instances; ///< by thread if it is thread-local, or else only one, under 0

        Instance& instance_of(const Thread& thread) { return instances[variable.per_thread ? thread.tid : 0]; }
    };

    /// A thread that has just stored an array's address into its descriptor is stepped until the bounds are there.
    struct Allocation {
        int tid = 0;
        Address elements = 0;
        int steps_left = 0;
    };

    struct Watched {
        // While there is no target.
        std::optional<Breakpoint> next_search;
        std::vector<Address> searched; ///< where the modules lay at the last search
        bool awaits_array = false;
        std::optional<Allocation> allocation;

        std::optional<Target> target;
        std::optional<CallCheck> check;
    };

    /// Hears of a detach after the probes have, and takes out what they used.
    struct DetachObserver : ProcessObserver {
        explicit DetachObserver(Watch& owner);
        void detaching(Process& process) override;

        Watch& watch;
    };

    void process_ready(Process& process, const Process* parent) override;
    TrapPlan plan_for(Thread& thread, const Registers& registers) override;
    void stepped(Thread& thread, const Step& step) override;
    void hit(Thread& thread, const Registers& registers, Breakpoint breakpoint) override;

    void search(Process& process, Thread* finder);
    void search_again(Thread& thread);
    void follow_allocation(Thread& thread, const Step& step);
    void announce_wait(const std::string& notice);
    Method method_for(const Variable& variable);
    void put_in_checks(Process& process);
    /// Takes `value` as the latest, and describes the first element whose change meets the condition.
    static std::optional<Catch> compare(Target& target, const Thread& thread, const std::vector<std::uint8_t>& value);
    void hit_variable(Thread& thread, Target& target, const Registers& registers);
    void hit_check(Thread& thread, Target& target, const CallCheck& check, const Registers& registers);
    void report(Thread& thread, Catch caught);
    void note_write(const Thread& thread, Instance& instance, bool changed, Address position);
    void count(const Thread& thread, Address position, std::int64_t hits = 1, Marks marks = 0);

    const WatchSettings settings_;
    RunAtCalls run_at_calls_;
    std::map<int, Watched> processes_;
    std::optional<DetachObserver> detach_observer_;
    std::set<Address> reported_places_;
    std::set<int> to_stop_; ///< threads
    std::string why_not_found_;
    std::string last_wait_;  ///< what the user has been told that we wait for
    std::int64_t steps_ = 0; ///< since the last collect(), to show progress
    bool ever_found_ = false;
};

} // namespace pleat
