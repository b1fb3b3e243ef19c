#pragma once

#include "platforms/linux/sampling/call_sites.hpp"
#include "platforms/linux/sampling/place_reader.hpp"
#include "platforms/linux/symbols/module_memo.hpp"
#include "platforms/linux/tracing/tracer.hpp"
#include "platforms/runtimes/purpose.hpp"
#include "platforms/runtimes/runtime.hpp"

#include <unordered_set>

namespace pleat {

/// A stack as it was found, the innermost frame first.
struct RawFrames {
    std::vector<Address> positions;
    std::vector<RuntimeFrame> runtime_frames;
    bool complete = true; ///< it reaches the start of its thread
    int pid = 0;
    Purpose purpose_of_wait = Purpose::other; ///< as in Runtime
};

/// Frames on a processor that lie in a module whose functions are still being read.
struct UnnamedFrames {
    AddressSpace space;
    RawFrames frames;
};

/// What a thread was found doing.
struct Stack {
    Activity activity = Activity::computing;
    /// The innermost first. Those that are inlined into machine code are missing until their places have been read.
    std::vector<ProcedureId> frames;
    CodePlaces places;
    /// It waits on a condition variable, and no frame's name says what for.
    bool on_condition = false;
    /// The outermost procedure of the executable, or else the one that the thread began with.
    ProcedureId entry = any_procedure;
    /// If set, `frames` only stands in for these.
    std::shared_ptr<const UnnamedFrames> unnamed{};

    bool on_cpu() const { return activity == Activity::computing || activity == Activity::sync_spin; }
    auto operator<=>(const Stack&) const = default;
};

inline bool about_procedures(const Request& request) {
    return !request.focus.procedure.empty() || !request.function.empty();
}

/// Names sampled addresses, and credits amounts to the procedures and libraries that requests ask about.
class Profile {
public:
    Profile(Tracer& tracer, Sink& sink)
        : tracer_(tracer), sink_(sink), reader_(sink, [this](const Path& path) { return number(path); }) {}
    Profile(const Profile&) = delete;

    void add_request(const Request& request);
    void remove_request(const Request& request);
    bool wanted(MetricId metric) const { return demand_.contains(metric); }
    bool wanted_by_procedure(MetricId metric) const;
    /// From now on, what procedures are credited with leaves something out.
    void mark_partial(MetricId metric) { demand_.at(metric).marks |= partial; }
    /// Opens the series of the procedures that requests name and the process has, sampled or not.
    void open_named_series(const Process& process);
    void forget(const Process& process) { searched_.erase(process.task); }

    /// `activity` is what the kernel says of the thread. The frames can tell better.
    Stack name(const AddressSpace& space, const RawFrames& raw, Activity activity);
    /// Whether that would not keep the daemon from its programs for long. If not, it soon will be so.
    static bool can_name(const AddressSpace& space, std::span<const Address> positions);
    /// For a sample on a processor. Its frames stay unnamed unless can_name().
    Stack name_if_quick(const AddressSpace& space, const RawFrames& raw);
    /// Stands for processor time of which no sample tells.
    Stack unsampled();
    ProcedureId number(const Path& path);
    ProcedureId number(const RuntimeFunction& function);
    const CallSites& call_sites() const { return call_sites_; }
    PlaceReader& reader() { return reader_; }
    /// With its inlined frames, its loops and its line, as far as its places have been read.
    SampledStack in_full(const Stack& stack);

    /// To each sampled metric that the stack counts for.
    void credit(TaskId thread, const Stack& stack, Nanos time);
    /// To the procedure and its library, and to the nodes of further hierarchies.
    void credit_own(MetricId metric, TaskId task, ProcedureId procedure, std::int64_t amount,
                    std::span<const RefinementId> nodes = {});
    /// To the task, and once to each procedure and library on the stack.
    void credit_inclusive(MetricId metric, TaskId task, const SampledStack& stack, std::int64_t amount);

private:
    struct Site {
        ProcedureId procedure = any_procedure;
        Purpose purpose = Purpose::other;
        std::shared_ptr<CodePlace> place{};
    };
    struct RuntimeSource {
        std::string file;
        CodeKind::Owner owner = CodeKind::Owner::user;
    };
    struct Demand {
        int requests = 0;
        int by_procedure = 0;
        Marks marks = estimated;
    };

    bool spins_at(const LoadedModule& loaded, Address position);
    Site site_at(const LoadedModule& loaded, LinkAddress linked);
    bool is_worth_reading(const CodePlace& place, const LoadedModule& loaded, bool computes_here);
    std::shared_ptr<CodePlace> place_of(const RuntimeFrame& frame, int pid);
    void add_runtime_frames(Stack& stack, const AddressSpace& space, const RawFrames& raw);
    void credit_places(MetricId metric, TaskId task, std::span<const ProcedureId> procedures,
                       std::span<const RefinementId> nodes, std::int64_t amount);
    void open_series(const Request& request, const Process& process, const LoadedModule& loaded);

    Tracer& tracer_;
    Sink& sink_;
    ModuleMemo<Site> sites_;
    ModuleMemo<bool> spin_loops_;
    CallSites call_sites_;
    PlaceReader reader_;
    std::unordered_map<ProcedureId, RuntimeSource> runtime_sources_;
    std::unordered_map<std::uint64_t, std::shared_ptr<CodePlace>> runtime_places_; ///< by procedure and line
    std::unordered_map<std::string, int> samples_in_runtime_libraries_;
    std::unordered_map<ProcedureId, ProcedureId> libraries_; ///< of the procedures that are in one
    std::unordered_set<std::string> library_names_;
    std::map<MetricId, Demand> demand_;
    std::map<RequestId, Request> naming_requests_;
    /// For each process, a digest of the modules that were last searched for them.
    std::unordered_map<TaskId, Address> searched_;
};

} // namespace pleat
