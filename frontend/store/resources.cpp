#include "frontend/store/resources.hpp"

namespace pleat {

Resources::Resources() {
    for (const std::string_view name : hierarchy_names) nodes_.push_back({std::string(name), size()});
}

NodeId Resources::child(NodeId parent, std::string_view name) {
    auto& children = nodes_[parent].children;
    const auto place = children.lower_bound(name);
    if (place != children.end() && place->first == name) return place->second;
    NodeId id = size();
    if (unused_.empty()) {
        nodes_.emplace_back();
    } else {
        id = unused_.back();
        unused_.pop_back();
    }
    nodes_[id] = {std::string(name), parent, nodes_[parent].host};
    children.emplace_hint(place, nodes_[id].name, id);
    return id;
}

NodeId Resources::intern(NodeId root, const Path& path) {
    NodeId id = root;
    for (const std::string& name : path) id = child(id, name);
    return id;
}

FocusNodes Resources::intern(const Focus& focus) {
    FocusNodes nodes{};
    for (const NodeId top : whole_program) nodes[top] = intern(top, focus[top]);
    return nodes;
}

std::optional<NodeId> Resources::find(NodeId root, const Path& path) const {
    NodeId id = root;
    for (const std::string& name : path) {
        const auto found = nodes_[id].children.find(name);
        if (found == nodes_[id].children.end()) return std::nullopt;
        id = found->second;
    }
    return id;
}

std::optional<FocusNodes> Resources::find(const Focus& focus) const {
    FocusNodes nodes{};
    for (const NodeId top : whole_program) {
        const auto node = find(top, focus[top]);
        if (!node) return std::nullopt;
        nodes[top] = *node;
    }
    return nodes;
}

void Resources::remove(NodeId id) {
    nodes_[nodes_[id].parent].children.erase(nodes_[id].name);
    nodes_[id] = {.parent = removed};
    unused_.push_back(id);
}

NodeId Resources::root_of(NodeId id) const {
    while (id >= root::count) id = nodes_[id].parent;
    return id;
}

bool Resources::within(NodeId id, NodeId ancestor) const {
    while (id != ancestor && id >= root::count) id = nodes_[id].parent;
    return id == ancestor;
}

Path Resources::path(NodeId id) const {
    Path names;
    for (; id >= root::count; id = nodes_[id].parent) names.insert(names.begin(), nodes_[id].name);
    return names;
}

Focus Resources::focus(const FocusNodes& nodes) const {
    Focus named;
    for (const NodeId top : whole_program) named[top] = path(nodes[top]);
    return named;
}

bool Resources::matches(const Path& pattern, NodeId id) const {
    for (auto name = pattern.rbegin(); name != pattern.rend(); ++name, id = nodes_[id].parent)
        if (id < root::count || (*name != each_child && *name != nodes_[id].name)) return false;
    return id < root::count;
}

std::string Resources::program_name(NodeId process) const {
    const Node& node = nodes_[process];
    const std::string id = node.system_id == 0 ? "(ended)" : std::to_string(node.system_id);
    return node.name.substr(0, node.name.rfind(":" + id + "@"));
}

std::string Resources::procedure_label(NodeId id) const {
    const Node& node = nodes_[id];
    if (node.parent < root::count || node.name.starts_with(nodes_[node.parent].name + "+0x")) return node.name;
    return node.name + " (" + nodes_[node.parent].name + ")";
}

} // namespace pleat
