#pragma once

#include "frontend/consultant/diagnosis.hpp"
#include "frontend/consultant/experiment.hpp"

namespace pleat {

/// Reads and writes.
struct Transfers {
    double rate = 0;
    double mean_size = 0;
};

/// All that the consultant has learnt of one hypothesis in one procedure.
struct Inquiry {
    /// As it was when its share was greatest.
    Suspect suspect;
    double greatest_share = 0;
    double latest_share = 0;
    std::optional<Nanos> suspected_since;
    std::optional<Nanos> verdict_at;
    bool holds = false;

    /// From the first to the last step in which it held.
    Span span;
    /// The time that counts against it: of the steps still in the window, and of those before.
    TimeByStep recent;
    Nanos settled = 0;
    /// The same for the time that shares are taken of, in the steps in which it held.
    TimeByStep recent_whole;
    Nanos settled_whole = 0;

    enum class Stage : std::uint8_t { unprobed, sizing, counting, timing, narrowing, probed };
    Stage stage = Stage::unprobed;
    std::unique_ptr<Experiment> experiment;
    /// For the user's own hypotheses: the procedures being tried, and the metric's value.
    std::vector<NodeId> tried;
    double value = 0;
    std::optional<double> calls_per_second;
    std::optional<double> seconds_per_call;
    std::optional<Transfers> probed_transfers;
    Transfers transfers; ///< the same, or else those of its process
    /// Such as `halo.c:88`: of the procedure, and of the call in which an imbalance is waited out.
    std::string line;
    std::string waiting_line;
    /// What the threads that do not wait are running meanwhile.
    std::optional<NodeId> work_meanwhile;

    Nanos time() const { return settled + sum_of(recent); }
};

/// The finding in plain words. `consulted` is all the time that the consultant has seen.
std::string describe(const Inquiry& inquiry, const Store& store, StackShapes& shapes,
                     const ConsultantSettings& settings, Span consulted, double share_of_run);

/// The histograms that show it.
std::vector<Selection> evidence_for(const Suspect& suspect, const ConsultantSettings& settings);

} // namespace pleat
