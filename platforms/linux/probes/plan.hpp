#pragma once

#include "platforms/linux/probes/patcher.hpp"
#include "platforms/linux/probes/probe_points.hpp"
#include "platforms/linux/probes/selection.hpp"

namespace pleat {

/// Turns requests into the code wanted in each function of one address space. It changes no process.
///
/// For each request, update() adds probes to the ProbeSet, which has what runs, and attaches them to the ProbePoints,
/// which has where it runs. take_changes() joins the two into a few functions' hooks (hooks_for), for the Patcher to
/// write. give_up() takes back what the Patcher could not place.
///
/// Any call that analyses code may yield, and the accumulators can be read meanwhile.
class Plan {
public:
    Plan(const MetricCatalog& metrics, Selection& selection) : metrics_(&metrics), selection_(&selection) {}

    /// Brings the plan, and the patcher's list of modules, up to date.
    void update(const std::vector<Request>& requests, const AddressSpace& space, Patcher& patcher);
    /// As in ProbeSource.
    void run_at_calls(const Module& module, const arch::Code& code);
    /// As in ProbePoints.
    bool follow(const ProbePoints::WordReader& read, Address target);
    bool has_probes_for(const ProbePoints::WordReader& read, Address target) const;
    bool follows_jumps() const { return probes_.any_follows_jumps(); }

    /// Puts into the process what the probes for MPI call. It must come before their changes are taken.
    void inject_mpi_code(AllStop& all_stop);
    bool changed() const { return !points_.changes().empty(); }
    /// Returns the next batch. `routines` is where the process has arch::routines().
    std::vector<Patcher::Change> take_changes(Address routines);
    /// Has a function's probes put in again.
    void redo(FunctionInstance instance);
    /// Drops the probes that the patcher could not place.
    void give_up(const std::vector<Patcher::Failure>& failures);
    void give_up_timers(const char* reason);

    /// What the user is to be told of the probes that have been given up since the last call.
    std::vector<std::string> take_notices();
    bool has_notices() const;

    /// The accumulators that depend on a function's probes.
    std::set<Accumulator::Key> accumulators_at(FunctionInstance instance) const;
    /// The accumulators whose probes have yet to be put in.
    std::set<Accumulator::Key> accumulators_without_probes() const;
    std::string name_of(FunctionInstance instance) const;
    /// The timers that run, without a condition, from the entry of the function that holds an address.
    std::vector<arch::Cell> timers_at(const LoadedModule& loaded, Address address) const;

    ProbePoints& points() { return points_; }
    const ProbePoints& points() const { return points_; }
    Accumulators& accumulators() { return probes_.accumulators(); }
    const Accumulators& accumulators() const { return probes_.accumulators(); }
    /// Frees most of it, yielding in between, before it is destroyed.
    void clear();

private:
    /// How far a request has been matched against the modules, which are named by where they begin.
    struct Progress {
        /// For a recipe that names its own functions: the procedures in the request's focus. It sums only while one of
        /// them runs. any_procedure if the focus has none.
        std::set<ProcedureId> guards;
        std::set<Address> selected_in;
        std::set<std::pair<Address, ProcedureId>> searched_in;
    };

    void update_modules(const std::vector<LoadedModule>& modules, Patcher& patcher);
    void update_mpi(const std::vector<Request>& requests, const AddressSpace& space);
    void recompile_mpi_probes();

    void update_requests(const std::vector<Request>& requests);
    void add_named_procedures(const Request& request, Progress& progress);
    void add_recipe_functions(const Request& request, Progress& progress);
    ProbeKey key_of(const Request& request, Address module, ProcedureId procedure, std::size_t recipe) const;
    std::vector<const Function*> functions_of(MetricId metric, const Recipe& recipe, const ModulePoints& module) const;
    void add_probe(RequestId request, ProbeKey key, const Recipe& recipe, std::vector<const Function*> functions,
                   arch::Cell guard);
    void drop(RequestId request);

    void attach(ProbeKey key, const Probe& probe, FunctionInstance instance);
    void detach(ProbeKey key, const Probe& probe, FunctionInstance instance);
    /// Notes the reason if the function cannot have the probe.
    bool refuses(ProbeKey key, const Probe& probe, FunctionInstance instance);
    void drop_obstructed(ProbeKey key);
    void mark_missed_libraries();

    const MetricCatalog* metrics_;
    Selection* selection_;
    ProbeSet probes_;
    ProbePoints points_;
    std::map<RequestId, Progress> requests_;
    const char* no_timers_ = nullptr;
    bool needs_mpi_ = false;
    bool told_of_libraries_ = false;
    std::map<std::string, std::set<std::string>> refusals_; ///< the procedures, by what is said of them
};

} // namespace pleat
