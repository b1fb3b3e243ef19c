#include "frontend/store/resources.hpp"

namespace pleat {
namespace {

/// A thread may take a name for each piece of work.
constexpr std::size_t most_former_names = 8;

} // namespace

Resources::Resources() {
    for (const std::string_view name : hierarchy_names) nodes_.push_back({std::string(name), size()});
}

std::optional<NodeId> Resources::find_child(NodeId parent, std::string_view name) const {
    const auto& children = nodes_[parent].children;
    if (const auto found = children.find(name); found != children.end()) return found->second;
    if (by_former_name_.empty()) return std::nullopt;
    const auto renamed = by_former_name_.find({parent, std::string(name)});
    return renamed == by_former_name_.end() ? std::nullopt : std::optional(renamed->second);
}

NodeId Resources::child(NodeId parent, std::string_view name) {
    if (const auto known = find_child(parent, name)) return *known;
    NodeId id = size();
    if (unused_.empty()) {
        nodes_.emplace_back();
    } else {
        id = unused_.back();
        unused_.pop_back();
    }
    nodes_[id] = {std::string(name), parent, nodes_[parent].host};
    nodes_[parent].children.emplace(nodes_[id].name, id);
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
        const auto found = find_child(id, name);
        if (!found) return std::nullopt;
        id = *found;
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

void Resources::rename(NodeId id, const std::string& name) {
    Node& node = nodes_[id];
    std::vector<std::string>& former = former_names_[id];
    if (std::ranges::count(former, node.name) == 0) former.push_back(node.name);
    by_former_name_[{node.parent, node.name}] = id;
    if (former.size() > most_former_names) {
        forget_name(id, former[1]);
        former.erase(former.begin() + 1);
    }
    nodes_[node.parent].children.erase(node.name);
    node.name = name;
    nodes_[node.parent].children.emplace(node.name, id);
}

void Resources::forget_name(NodeId id, const std::string& name) { by_former_name_.erase({nodes_[id].parent, name}); }

Path Resources::first_names(Path path) const {
    std::optional<NodeId> id = root::process;
    for (std::string& name : path) {
        id = find_child(*id, name);
        if (!id) break;
        if (const auto former = former_names_.find(*id); former != former_names_.end()) name = former->second.front();
    }
    return path;
}

void Resources::remove(NodeId id) {
    if (const auto former = former_names_.extract(id))
        for (const std::string& name : former.mapped()) forget_name(id, name);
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
    const auto is_called = [&](const std::string& name) {
        return name == nodes_[id].name || (former_names_.contains(id) && find_child(nodes_[id].parent, name) == id);
    };
    for (auto name = pattern.rbegin(); name != pattern.rend(); ++name, id = nodes_[id].parent)
        if (id < root::count || (*name != each_child && !is_called(*name))) return false;
    return id < root::count;
}

std::optional<NodeId> Resources::first_process() const {
    const auto& processes = nodes_[root::process].children;
    const auto first =
        std::ranges::min_element(processes, {}, [&](auto& one) { return nodes_[one.second].life.begin; });
    return first == processes.end() ? std::nullopt : std::optional(first->second);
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
