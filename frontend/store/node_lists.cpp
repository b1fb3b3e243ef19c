#include "frontend/store/node_lists.hpp"

namespace pleat {
namespace {

std::uint64_t key_of(NodeListId rest, NodeId last) { return std::uint64_t{rest} << 32 | last; }

} // namespace

NodeListId NodeLists::number(std::span<const NodeId> nodes) {
    NodeListId id = no_nodes;
    for (const NodeId node : nodes) {
        if (is_full() && !ids_.contains(key_of(id, node))) return extend(no_nodes, nodes.back());
        id = extend(id, node);
    }
    return id;
}

NodeListId NodeLists::extend(NodeListId rest, NodeId last) {
    const auto [entry, is_new] = ids_.try_emplace(key_of(rest, last), static_cast<NodeListId>(entries_.size()));
    if (is_new) entries_.push_back({rest, last});
    return entry->second;
}

std::vector<NodeId> NodeLists::nodes(NodeListId id) const {
    std::vector<NodeId> found;
    for (; id != no_nodes; id = entries_[id].rest) found.push_back(entries_[id].last);
    return found;
}

} // namespace pleat
