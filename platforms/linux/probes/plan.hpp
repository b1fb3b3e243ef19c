#pragma once

#include "platforms/linux/probes/accumulators.hpp"
#include "platforms/linux/probes/mpi_probes.hpp"
#include "platforms/linux/probes/patcher.hpp"
#include "platforms/linux/probes/selection.hpp"

namespace pleat {

/// Decides what should run in each function of one address space. It changes no process.
///
/// update() matches the requests against the modules, and notes the functions whose probes differ from what they have.
/// take_changes() hands those to the Patcher a few at a time, and give_up() takes back what the Patcher could not
/// place. Any call that analyses code may yield, and the accumulators can be read meanwhile.
///
/// plan.cpp decides which functions get which probes, plan_jumps.cpp follows tail calls, plan_changes.cpp hands out the
/// changes, and plan_code.cpp writes the code.
class Plan {
public:
    Plan(Sink& sink, Selection& selection) : sink_(&sink), selection_(&selection) {}

    /// Reads the process's memory; 0 if it cannot.
    using WordReader = std::function<Address(Address)>;

    /// Brings the plan, and the patcher's list of modules, up to date.
    void update(const std::vector<Request>& requests, const AddressSpace& space, Patcher& patcher);
    bool has_modules_of(const AddressSpace& space) const;
    /// Whether the process still has the modules that are to be changed.
    bool can_change(const AddressSpace& space) const;
    /// Frees most of it, yielding in between, before it is destroyed.
    void clear();
    /// How many functions it concerns.
    std::size_t size() const { return uses_.size(); }
    /// Plans exit probes for the target of a tail call. Returns false if it cannot have them.
    bool follow(const WordReader& read, Address target);
    /// Whether a tail call to this address needs no further probes.
    bool has_probes_for(const WordReader& read, Address target) const;
    bool follows(Address target) const { return followed_.contains(target); }
    /// Whether the jump targets followed so far have been dropped since the last call.
    bool take_forgotten() { return std::exchange(forgotten_, false); }
    bool has_forgotten_targets() const { return forgotten_; }

    /// As in ProbeSource.
    void run_at_calls(const Module& module, const arch::Code& code);
    std::size_t functions_without_code(const Module& module) const;

    /// From the next update on, and also without any request, threads wait before they make a child that is not traced.
    void watch_untraced_clones() { watches_clones_ = true; }
    /// Whether the program can make a system call at which it should wait, such as execve, without passing a probe.
    bool misses_system_calls() const { return misses_system_calls_ || misses_libraries_; }
    bool follows_jumps() const { return following_probes_ > 0; }
    /// Whether a loader that is not part of the program has a probe.
    bool watches_separate_loader() const { return watches_loader_ && !misses_libraries_; }
    /// Puts into the process what the probes for MPI call. It must come before their changes are taken.
    void inject_mpi_code(AllStop& all_stop);
    bool changed() const { return !dirty_.empty(); }
    /// Whether a waiting thread, or another probe, depends on any of the changes.
    bool has_urgent_changes() const { return !urgent_.empty(); }
    /// Does beforehand whatever could take long in making the changes.
    void analyse_changes();
    /// Likewise for the libraries to which their tail calls are already bound, so that the first does not wait long.
    void analyse_destinations(const WordReader& read) const;
    /// Returns a few of the changes, the urgent ones first. Once they are made, every timer that can start can also
    /// stop.
    std::vector<Patcher::Change> take_changes(Address routines);
    /// Has a function's probes put in again.
    void redo(Spot spot);
    /// Drops the probes that the patcher could not place.
    void give_up(const std::vector<Patcher::Failure>& failures);
    void give_up_timers(const char* reason);
    /// Tells the user what has been given up since the last call.
    void report_refusals();
    bool has_refusals() const { return !refusals_.empty(); }

    /// The accumulators that depend on a function's probes.
    std::set<Accumulator::Key> accumulators_at(Spot spot) const;
    /// The accumulators whose probes have yet to be put in.
    std::set<Accumulator::Key> accumulators_without_probes() const;
    std::string name_of(Spot spot) const;

    /// The timers that run, without a condition, from the entry of the function that holds an address.
    std::vector<arch::Cell> timers_at(const LoadedModule& loaded, Address address) const;
    Accumulators& accumulators() { return accumulators_; }
    const Accumulators& accumulators() const { return accumulators_; }

private:
    /// One recipe, over the functions of one module, for one accumulator.
    struct Probe {
        struct Key {
            Address module;
            Accumulator::Key accumulator;
            std::size_t recipe;

            auto operator<=>(const Key&) const = default;
        };

        std::set<RequestId> users;
        std::vector<const Function*> functions;
        arch::Code count; ///< at the entry, outside the probe's frame
        arch::Code entry;
        arch::Code exit;
        arch::Cell timer = 0;
        arch::Cell call_stack = 0;
        arch::Cell guard = 0; ///< the timer that must be running
        bool uses_mpi = false;
        bool unconditional = false;
        bool reads_clock = false;
        bool follows_jumps = false; ///< its frames are followed wherever they are handed

        bool framed() const { return timer != 0 || !exit.empty(); }
    };

    struct Use {
        /// How far its change has come, where so many functions hand frames on that their exits go in beforehand.
        enum class Stage : std::uint8_t { planned, own_exits_in, all_exits_in };

        std::vector<Probe::Key> starting;
        std::map<Probe::Key, int> ending;       ///< with the number of the probe's functions whose frames come here
        bool followed = false;                  ///< frames have been seen to come here
        std::vector<arch::Offset> system_calls; ///< those that have a probe before them
        std::vector<arch::Offset> mappings;     ///< the calls of mmap, which have one after them
        Stage stage = Stage::planned;
        bool has_entry = false; ///< in the code as last handed out
        bool cuts_stack = false;
        bool finds_unwind_entries = false;
        bool tells_of_libraries = false;
        const char* no_entry = nullptr;
        const char* no_exit = nullptr;
    };

    struct Mapped {
        LoadedModule loaded;
        std::shared_ptr<arch::CodeMap> map;
        std::set<RequestId> selected_for;
        std::set<std::pair<RequestId, ProcedureId>> searched_for;
        arch::Code at_calls;
        bool watched = false;
        bool has_timers = false; ///< or has had, or other probes that follow frames
        bool cuts_planned = false;
    };

    void update_modules(const std::vector<LoadedModule>& modules, Patcher& patcher);
    void forget_module(Address begin);
    void drop(RequestId request);
    void add(const Request& request);
    void add_probe(RequestId request, Probe::Key key, const Recipe& recipe, std::vector<const Function*> functions,
                   arch::Cell guard);
    std::vector<const Function*> functions_of(MetricId metric, const Recipe& recipe, const Mapped& module) const;
    void write_code(Probe& probe, Probe::Key key, const Recipe& recipe);
    void write_message_code(Probe& probe, Probe::Key key);
    void update_mpi(const std::vector<Request>& requests, const AddressSpace& space);
    void rewrite_mpi_probes();
    const char* obstacle(const Probe& probe, Spot spot);
    void link(Probe::Key key, const Probe& probe, Spot spot, int step);
    void refuse(Probe::Key key, Spot spot, const char* reason);
    void drop_obstructed(Probe::Key key);
    bool may_cut_frames(const Mapped& module) const;
    void update_helpers();
    void watch(Address begin, const Mapped& module);
    void watch_system_calls(Address begin, const Mapped& module);
    void lose_sight_of_libraries(std::string_view reason);
    void change_followed();
    bool can_follow(Spot spot) const;
    /// The function that a jump to this address leads to, through any stubs, if its frames can be followed.
    std::optional<Spot> destination(const WordReader& read, Address target) const;
    Use& change(Spot spot);
    Use& change_first(Spot spot);
    std::vector<Patcher::Change> take_exits(std::span<const Spot> spots, Address routines);
    arch::Hooks hooks(Spot spot, const Use& use, Address routines);

    Sink* sink_;
    Selection* selection_;
    Accumulators accumulators_;
    MpiProbes mpi_;
    std::map<Address, Mapped> modules_;
    std::map<RequestId, std::set<ProcedureId>> requests_; ///< each with the procedures that restrict its sums
    std::map<Probe::Key, Probe> probes_;
    std::set<Probe::Key> result_probes_; ///< those that follow jumps
    std::map<Spot, Use> uses_;
    std::set<Spot> dirty_;
    std::set<Spot> urgent_; ///< among those
    std::map<Address, Spot> followed_;
    std::size_t following_probes_ = 0;
    const char* no_timers_ = nullptr;
    bool misses_libraries_ = false; ///< it is not told when one is loaded
    bool misses_system_calls_ = false;
    bool watches_clones_ = false;
    bool needs_mpi_ = false;
    bool watches_loader_ = false;
    bool forgotten_ = false;
    std::map<std::string, std::set<std::string>> refusals_; ///< the procedures, by what is said of them
};

} // namespace pleat
