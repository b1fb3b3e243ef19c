#pragma once

#include "frontend/consultant/search_node.hpp"

namespace pleat {

/// Takes a search node through its experiments, one at a time.
class ExperimentRunner {
public:
    ExperimentRunner(Hosts& hosts, StackShapes& shapes, const ConsultantSettings& settings, double cost_limit)
        : hosts_(hosts), store_(hosts.store), shapes_(shapes), settings_(settings), cost_limit_(cost_limit) {}

    /// Starts the first experiment, if there is one to make. `busiest` is as in Diagnosis.
    void begin(SearchNode& node, const std::vector<NodeId>& busiest);
    /// Reads an experiment that is complete, and starts the next.
    void advance(SearchNode& node);
    /// How often probes have gone in or out since `time`, which must not go back from call to call.
    std::size_t stops_since(Nanos time);

private:
    bool may_probe(NodeId procedure) const;
    void narrow(SearchNode& node, const std::vector<NodeId>& busiest);
    void start(SearchNode& node, SearchNode::Stage stage, std::vector<Selection> selections);

    Hosts& hosts_;
    const Store& store_;
    StackShapes& shapes_;
    const ConsultantSettings& settings_;
    const double cost_limit_;
    std::vector<Nanos> stops_;
};

} // namespace pleat
