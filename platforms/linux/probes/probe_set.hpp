#pragma once

#include "platforms/arch/code_map.hpp"
#include "platforms/linux/probes/accumulators.hpp"
#include "platforms/linux/probes/mpi_probes.hpp"

namespace pleat {

struct ProbeKey {
    Address module; ///< where it begins
    Accumulator::Key accumulator;
    std::size_t recipe; ///< among its metric's

    auto operator<=>(const ProbeKey&) const = default;
};

/// One recipe, over some functions of one module, for one accumulator.
struct Probe {
    std::set<RequestId> users;
    std::vector<const Function*> functions;
    arch::Code count; ///< runs at the entry, and needs no registers saved
    arch::Code entry;
    arch::Code exit;
    arch::Cell timer = 0;      ///< that `entry` starts, and that any exit probe stops
    arch::Cell call_stack = 0; ///< where `entry` notes the call for `exit`
    arch::Cell guard = 0;      ///< the timer that must be running
    bool uses_mpi = false;
    bool unconditional = false;
    bool reads_clock = false;
    bool follows_jumps = false; ///< its frames are followed through tail calls

    bool needs_exits() const { return timer != 0 || !exit.empty(); }
    /// Whether its exit code must run in every function that a tail call may lead to.
    bool follows_results() const { return follows_jumps && !exit.empty(); }
};

/// What runs in one address space: each probe's code, compiled from its recipe, and the accumulators that it writes.
class ProbeSet {
public:
    using Probes = std::map<ProbeKey, Probe>;

    /// Makes the request a user of the probe. Returns null if the probe was there already. It may yield.
    Probe* add(RequestId request, ProbeKey key, const Recipe& recipe, std::vector<const Function*> functions,
               arch::Cell guard, arch::CodeMap& map);
    /// Generates the probe's code. That is done again when its MPI libraries change.
    void compile(Probe& probe, ProbeKey key, const Recipe& recipe, arch::CodeMap& map);
    /// Returns the probe after it, as erase() does.
    Probes::iterator remove(Probes::iterator probe);
    /// These two may yield.
    void forget_module(Address begin);
    void clear();

    /// Code for the entry and the returns of each of a module's functions, as for `pleat watch`.
    void set_code_at_calls(Address module, const arch::Code& code) { at_calls_[module] = code; }
    std::string_view code_at_calls(Address module) const;

    Probes& all() { return probes_; }
    const Probe& at(ProbeKey key) const { return probes_.at(key); }
    bool any_follows_jumps() const { return following_jumps_ > 0; }
    const std::set<ProbeKey>& following_results() const { return following_results_; }

    Accumulators& accumulators() { return accumulators_; }
    const Accumulators& accumulators() const { return accumulators_; }
    MpiProbes& mpi() { return mpi_; }
    const MpiProbes& mpi() const { return mpi_; }

private:
    void compile_messages(Probe& probe, ProbeKey key);

    Accumulators accumulators_;
    MpiProbes mpi_;
    Probes probes_;
    std::set<ProbeKey> following_results_;
    std::size_t following_jumps_ = 0;
    std::map<Address, arch::Code> at_calls_;
};

} // namespace pleat
