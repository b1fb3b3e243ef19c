#pragma once

#include "frontend/store/resources.hpp"

#include <span>
#include <unordered_map>

namespace pleat {

/// The nodes of further hierarchies that a sample has.
using NodeListId = std::uint32_t;
constexpr NodeListId no_nodes = 0;

/// Numbers such lists. Each is an earlier list and one more node, so a sample's loops are kept once for all its lines.
class NodeLists {
public:
    static constexpr std::size_t most = 500'000;

    struct Entry {
        NodeListId rest = no_nodes;
        NodeId last = 0;
    };

    const std::vector<Entry>& entries() const { return entries_; }
    /// Past the limit, a new list keeps only its last node, so that adds at most one entry for each node.
    NodeListId number(std::span<const NodeId> nodes);
    /// Finds or adds one entry, whatever the limit.
    NodeListId extend(NodeListId rest, NodeId last);
    std::vector<NodeId> nodes(NodeListId id) const;
    /// Then lists may lack nodes.
    bool is_full() const { return entries_.size() >= most; }

private:
    std::vector<Entry> entries_{1};
    std::unordered_map<std::uint64_t, NodeListId> ids_;
};

} // namespace pleat
