#pragma once

#include "frontend/consultant/diagnosis.hpp"
#include "frontend/consultant/experiment.hpp"

namespace pleat {

/// Reads and writes: calls a second, and bytes a call.
struct Transfers {
    double rate = 0;
    double mean_size = 0;
};

/// One hypothesis in one procedure, and all that the consultant has learnt of it over the run.
struct SearchNode {
    /// As it was when its share was greatest.
    Suspect suspect;
    double greatest_share = 0;
    double latest_share = 0;
    std::optional<Nanos> suspected_since;
    std::optional<Nanos> verdict_at;
    bool holds = false;

    /// From the first to the last step in which it held.
    Span span;
    /// The time that is charged to it: by step while the steps are in the window and may change, and then as a sum.
    TimeByStep recent;
    Nanos closed = 0;
    /// The same for the time that shares are taken of, in the steps in which it held.
    TimeByStep recent_whole;
    Nanos closed_whole = 0;

    /// The experiment that is under way. Sizing measures reads and writes; narrowing is for the user's own hypotheses.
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
    /// Such as `halo.c:88`: where the procedure spends the time, and for an imbalance, where the others wait.
    std::string line;
    std::string waiting_line;
    /// The procedure and the callee that each was last asked for.
    using Call = std::pair<NodeId, NodeId>;
    std::optional<Call> line_call;
    std::optional<Call> waiting_call;
    /// What the threads that do not wait are running meanwhile.
    std::optional<NodeId> work_meanwhile;

    Nanos time() const { return closed + sum_of(recent); }
};

} // namespace pleat
