#include "frontend/store/resources.hpp"

#include "common/error.hpp"
#include "common/text/text.hpp"

namespace pleat {
namespace {

/// A thread may take a name for each piece of work.
constexpr std::size_t most_former_names = 8;

} // namespace

Resources::Resources() {
    for (const std::string_view name : basic_hierarchies) roots_.emplace(name, add_node(name));
    intern_refinement({});
}

/// It is a root until it is given a parent.
NodeId Resources::add_node(std::string_view name) {
    NodeId id = size();
    if (unused_.empty()) {
        nodes_.emplace_back();
    } else {
        id = unused_.back();
        unused_.pop_back();
    }
    nodes_[id] = {{}, std::string(name), id};
    return id;
}

bool Resources::declare(const Hierarchy& hierarchy) {
    if (!hierarchies_.declare(hierarchy)) return false;
    if (!roots_.contains(hierarchy.name)) roots_.emplace(hierarchy.name, add_node(hierarchy.name));
    return true;
}

NodeId Resources::root_named(std::string_view hierarchy) const {
    const auto found = roots_.find(hierarchy);
    if (found == roots_.end()) fail("\"{}\" is not a hierarchy", printable(hierarchy));
    return found->second;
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
    const NodeId id = add_node(name);
    nodes_[id].parent = parent;
    nodes_[id].host = nodes_[parent].host;
    nodes_[parent].children.emplace(nodes_[id].name, id);
    return id;
}

NodeId Resources::intern(NodeId root, const Path& path) {
    if (path.size() > greatest_depth(root)) fail("a resource is nested too deep");
    NodeId id = root;
    for (const std::string& name : path) id = child(id, name);
    return id;
}

FocusNodes Resources::intern(const Focus& focus) {
    FocusNodes nodes;
    for (const NodeId top : basic_roots) nodes[top] = intern(top, focus[top]);
    std::vector<NodeId> further;
    for (const auto& [hierarchy, path] : focus.further) {
        const NodeId top = root_named(hierarchy);
        if (top < root::count) fail("a focus names {} twice", hierarchy);
        further.push_back(intern(top, path));
    }
    nodes.refinement = intern_refinement(std::move(further));
    return nodes;
}

RefinementId Resources::intern_refinement(std::vector<NodeId> nodes) {
    std::ranges::sort(nodes);
    const auto [entry, is_new] = refinement_ids_.try_emplace(nodes, refinement_count());
    if (is_new) refinements_.push_back(std::move(nodes));
    return entry->second;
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

std::optional<std::vector<NodeId>> Resources::find_nodes(const Refinement& refinement) const {
    std::vector<NodeId> nodes;
    for (const auto& [hierarchy, path] : refinement) {
        const auto top = roots_.find(hierarchy);
        const auto node = top == roots_.end() ? std::nullopt : find(top->second, path);
        if (!node) return std::nullopt;
        nodes.push_back(*node);
    }
    return nodes;
}

std::optional<FocusNodes> Resources::find(const Focus& focus) const {
    FocusNodes nodes;
    for (const NodeId top : basic_roots) {
        const auto node = find(top, focus[top]);
        if (!node) return std::nullopt;
        nodes[top] = *node;
    }
    const auto further = find_nodes(focus.further);
    const auto refinement = further ? find_refinement(*further) : std::nullopt;
    if (!refinement) return std::nullopt;
    nodes.refinement = *refinement;
    return nodes;
}

std::optional<RefinementId> Resources::find_refinement(std::vector<NodeId> nodes) const {
    std::ranges::sort(nodes);
    const auto found = refinement_ids_.find(nodes);
    return found == refinement_ids_.end() ? std::nullopt : std::optional(found->second);
}

bool Resources::has_nodes_of(const Focus& focus) const {
    const auto is_found = [&](NodeId top) { return find(top, focus[top]).has_value(); };
    return std::ranges::all_of(basic_roots, is_found) && find_nodes(focus.further);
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
    nodes_[id] = {{}, {}, removed};
    titles_.erase(id);
    unused_.push_back(id);
}

const std::string& Resources::title(NodeId id) const {
    static const std::string none;
    const auto found = titles_.find(id);
    return found == titles_.end() ? none : found->second;
}

NodeId Resources::root_of(NodeId id) const {
    while (!is_root(id)) id = nodes_[id].parent;
    return id;
}

std::size_t Resources::depth(NodeId id) const {
    std::size_t levels = 0;
    for (; !is_root(id); id = nodes_[id].parent) ++levels;
    return levels;
}

bool Resources::within(NodeId id, NodeId ancestor) const {
    while (id != ancestor && !is_root(id)) id = nodes_[id].parent;
    return id == ancestor;
}

Path Resources::path(NodeId id) const {
    Path names;
    for (; !is_root(id); id = nodes_[id].parent) names.insert(names.begin(), nodes_[id].name);
    return names;
}

Focus Resources::focus(const FocusNodes& nodes) const {
    Focus named;
    for (const NodeId top : basic_roots) named[top] = path(nodes[top]);
    for (const NodeId node : refinements_[nodes.refinement]) named.further[nodes_[root_of(node)].name] = path(node);
    return named;
}

bool Resources::matches(const Refinement& pattern, RefinementId id) const {
    const auto fits = [&](NodeId node) {
        const auto wanted = pattern.find(nodes_[root_of(node)].name);
        return wanted != pattern.end() && matches(wanted->second, node);
    };
    return pattern.size() == refinements_[id].size() && std::ranges::all_of(refinements_[id], fits);
}

bool Resources::matches(const Path& pattern, NodeId id) const {
    const auto is_called = [&](const std::string& name) {
        return node_matches(name, nodes_[id].name) ||
               (former_names_.contains(id) && find_child(nodes_[id].parent, name) == id);
    };
    for (auto name = pattern.rbegin(); name != pattern.rend(); ++name, id = nodes_[id].parent)
        if (is_root(id) || !is_called(*name)) return false;
    return is_root(id);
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
    if (node.code.form == CodeKind::Form::java) return nodes_[node.parent].name + "." + node.name;
    return node.name + " (" + nodes_[node.parent].name + ")";
}

} // namespace pleat
