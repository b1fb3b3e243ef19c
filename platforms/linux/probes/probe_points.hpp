#pragma once

#include "platforms/linux/probes/function_instance.hpp"
#include "platforms/linux/probes/probe_set.hpp"

namespace pleat {

/// The probe points of one function.
struct FunctionPoints {
    /// How far its change has come. Where a great many functions share frames, their exits go in beforehand.
    enum class Stage : std::uint8_t { planned, own_exits_in, all_exits_in };

    std::vector<ProbeKey> starting; ///< the probes at its entry
    std::map<ProbeKey, int> ending; ///< those at its exits, each with how many of its functions' frames end here
    bool followed = false;          ///< it is the target of a tail call that was known only at run time

    // Helpers: probes that serve other probes.
    std::vector<arch::Offset> system_calls; ///< those that have a probe before them
    std::vector<arch::Offset> mappings;     ///< the calls of mmap, which have one after them
    bool cuts_stack = false;
    bool finds_unwind_entries = false;
    bool tells_of_libraries = false;

    /// Why it can have no probe there, if that has turned out.
    const char* no_entry = nullptr;
    const char* no_exit = nullptr;
    Stage stage = Stage::planned;
    bool has_entry = false; ///< in the code as last handed out
};

struct ModulePoints {
    LoadedModule loaded;
    std::shared_ptr<arch::CodeMap> map;
    bool has_helpers = false;
    bool has_timers = false;   ///< it has, or has had, a probe that follows frames, such as a timer
    bool cuts_planned = false; ///< its longjmp and the like, which leave frames without a return, have probes
};

/// Where probes go in one address space, and which functions have yet to be changed for that. It knows of a probe only
/// whether it needs its functions' entries or their exits too. Any call that analyses code may yield.
///
/// probe_points.cpp places the probes that were asked for, probe_points_helpers.cpp those in the loader, in unwinders
/// and at system calls, and probe_points_tail_calls.cpp those where frames go at run time.
class ProbePoints {
public:
    /// Reads the process's memory; 0 if it cannot.
    using WordReader = std::function<Address(Address)>;

    void add_module(const LoadedModule& loaded, std::shared_ptr<arch::CodeMap> map);
    void forget_module(Address begin);
    /// By where they begin.
    const std::map<Address, ModulePoints>& modules() const { return modules_; }
    const ModulePoints& module(Address begin) const { return modules_.at(begin); }
    bool has_modules_of(const AddressSpace& space) const;
    /// Whether the process still has the modules that are to be changed.
    bool can_change(const AddressSpace& space) const;

    const FunctionPoints& at(FunctionInstance instance) const { return functions_.at(instance); }
    /// Null if it has never had any.
    const FunctionPoints* find(FunctionInstance instance) const;
    /// How many functions have points, or have had.
    std::size_t size() const { return functions_.size(); }
    /// Frees most of it, yielding in between, before it is destroyed.
    void clear();

    /// Why the function cannot have the probe, or null.
    const char* obstacle(const Probe& probe, FunctionInstance instance) const;
    /// The module has a probe that follows frames.
    void note_timers(Address module) { modules_.at(module).has_timers = true; }
    /// At the function's entry, and if need be at the exits of every function in which its frame can end.
    void attach(ProbeKey key, const Probe& probe, FunctionInstance instance);
    void detach(ProbeKey key, const Probe& probe, FunctionInstance instance);
    /// The entries and exits of all of a module's functions, where those can have probes.
    void add_all_functions(Address module);
    std::size_t functions_without_probes(const Module& module) const;

    /// Adds or removes the helpers. Those for frames are needed only while some probe follows them.
    void update_helpers(bool has_requests, bool follows_frames);
    /// From the next update on, and also without any request, threads wait before they make a child that is not traced.
    void watch_untraced_clones() { watches_clones_ = true; }
    /// Removes the points that serve only timers.
    void drop_frame_helpers();
    /// Why the loader will not tell of new libraries; empty if it will.
    const std::string& why_libraries_are_missed() const { return why_libraries_are_missed_; }
    /// Whether the program can make a system call at which it should wait, such as execve, without passing a probe.
    bool misses_system_calls() const { return misses_system_calls_ || !why_libraries_are_missed_.empty(); }
    /// Whether a loader that is not part of the program has a probe.
    bool watches_separate_loader() const { return watches_loader_ && why_libraries_are_missed_.empty(); }

    /// Adds the exits of a tail call's target. Returns false if it cannot have probes there. With `for_results`, some
    /// probe has exit code that must run in each such target.
    bool follow(const WordReader& read, Address target, bool for_results);
    /// Whether a tail call to this address needs no further probes.
    bool has_probes_for(const WordReader& read, Address target, bool for_results) const;
    bool follows(Address target) const { return followed_.contains(target); }
    /// Whether the targets followed so far have been dropped since the last call.
    bool take_forgotten() { return std::exchange(forgotten_, false); }
    bool has_forgotten_targets() const { return forgotten_; }

    /// The function has turned out to have no room at its entry or its exits.
    void note_failure(FunctionInstance instance, bool at_entry, const char* reason);
    /// Drops the targets that such failures have made impossible to follow.
    void review_followed();

    /// These have a function's code written again. Urgent changes are handed out first.
    FunctionPoints& change(FunctionInstance instance);
    FunctionPoints& change_urgently(FunctionInstance instance);
    /// All the functions of one module that have points, or all the targets of tail calls.
    void change_module(Address begin);
    void change_followed();
    const std::set<FunctionInstance>& changes() const { return changed_; }
    /// Whether a waiting thread, or another probe, depends on any of the changes.
    bool has_urgent_changes() const { return !urgent_.empty(); }
    /// Does beforehand whatever could take long in making the changes.
    void analyse_changes() const;
    /// Likewise for the libraries to which their tail calls are already bound, so that the first does not wait long.
    void analyse_destinations(const WordReader& read) const;

    struct Batch {
        std::vector<FunctionInstance> functions;
        bool exits_only = false; ///< if so, they are still among the changes
    };

    /// Takes a few of the changes. Once they are made, every timer that can start can also stop.
    Batch take_batch();
    void note_entry(FunctionInstance instance, bool has_entry) { functions_.at(instance).has_entry = has_entry; }

private:
    void count_exits(ProbeKey key, const Probe& probe, FunctionInstance instance, int step);
    Batch take_exits(std::span<const FunctionInstance> instances);

    void place_loader_helpers(Address begin, const ModulePoints& module);
    void place_system_call_helpers(Address begin, const ModulePoints& module);
    bool may_cut_frames(const ModulePoints& module) const;
    void miss_libraries(std::string reason);

    bool can_follow(FunctionInstance instance) const;
    /// The function that a jump to this address leads to, through any stubs, if its frames can be followed.
    std::optional<FunctionInstance> destination(const WordReader& read, Address target) const;

    std::map<Address, ModulePoints> modules_;
    std::map<FunctionInstance, FunctionPoints> functions_;
    std::set<FunctionInstance> changed_;
    std::set<FunctionInstance> urgent_; ///< among those
    std::map<Address, FunctionInstance> followed_;
    std::string why_libraries_are_missed_;
    bool misses_system_calls_ = false;
    bool watches_clones_ = false;
    bool watches_loader_ = false;
    bool forgotten_ = false;
};

} // namespace pleat
