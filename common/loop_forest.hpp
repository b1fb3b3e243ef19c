#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pleat {

/// A directed graph, whose nodes count from 0.
struct Graph {
    using Node = std::uint32_t;
    static constexpr Node none = UINT32_MAX;

    /// Node n's successors are those in `targets` from `starts[n]` up to `starts[n + 1]`.
    std::vector<std::uint32_t> starts{0};
    std::vector<Node> targets;

    Node size() const { return static_cast<Node>(starts.size() - 1); }
    void add_node(std::span<const Node> successors) {
        targets.insert(targets.end(), successors.begin(), successors.end());
        starts.push_back(static_cast<std::uint32_t>(targets.size()));
    }
};

/// Havlak's loop nesting forest. The search takes the successors in their order. It starts at node 0, and again at each
/// node that it has not reached.
struct LoopForest {
    struct BackEdge {
        Graph::Node source = 0;
        Graph::Node header = 0;
    };

    explicit LoopForest(const Graph& graph);

    /// For each node, the header of the innermost loop around it, or Graph::none. For a header that is the loop around
    /// its own.
    std::vector<Graph::Node> enclosing;
    /// A node is a header if one of these leads to it.
    std::vector<BackEdge> back_edges;
};

} // namespace pleat
