#pragma once

#include "common/model/code_kind.hpp"
#include "common/model/focus.hpp"
#include "common/time.hpp"
#include "wire/shared.h"

#include <array>
#include <deque>
#include <map>
#include <optional>

namespace pleat {

/// A node of any hierarchy. The id of one that was removed is used again.
using NodeId = std::uint32_t;

/// The roots of the basic hierarchies. A further hierarchy's root gets its id when it is declared.
namespace root {
enum : NodeId { machine, process, procedure, count };
}
inline constexpr std::array<NodeId, root::count> basic_roots{root::machine, root::process, root::procedure};

/// A focus by numbers. It has the same size however many hierarchies there are.
struct FocusNodes {
    std::array<NodeId, root::count> basic = basic_roots;
    RefinementId refinement = unrefined;

    /// The node below one of the basic roots.
    NodeId& operator[](NodeId top) { return basic[top]; }
    NodeId operator[](NodeId top) const { return basic[top]; }
    auto operator<=>(const FocusNodes&) const = default;

    friend std::size_t hash_value(const FocusNodes& focus) {
        std::size_t hash = focus.refinement;
        for (const NodeId node : focus.basic) hash = hash * 0x9e3779b1 + node;
        return hash;
    }
};
inline constexpr FocusNodes whole_program;

/// What is known of a node besides its place in its hierarchy.
struct NodeFacts {
    NodeId host = root::machine; ///< of a process or thread
    int system_id = 0;           ///< its pid or tid
    int rank = -1;
    wire_state state = WIRE_RUNNING;
    bool library = false;
    CodeKind code;                            ///< of a procedure or library
    ProgramRole role = ProgramRole::ordinary; ///< of a process
    Span life;
};

struct Node : NodeFacts {
    std::string name;
    NodeId parent = 0; ///< a root is its own parent
    std::map<std::string_view, NodeId> children;
};

/// The resource hierarchies.
class Resources {
public:
    Resources();

    const Node& operator[](NodeId id) const { return nodes_[id]; }
    Node& operator[](NodeId id) { return nodes_[id]; }
    /// Above every id in use.
    NodeId size() const { return static_cast<NodeId>(nodes_.size()); }
    bool exists(NodeId id) const { return nodes_[id].parent != removed; }
    bool is_root(NodeId id) const { return nodes_[id].parent == id; }

    const Hierarchies& hierarchies() const { return hierarchies_; }
    /// As Hierarchies::declare.
    bool declare(const Hierarchy& hierarchy);
    /// Of any hierarchy. Fails if there is none of exactly this name.
    NodeId root_named(std::string_view hierarchy) const;

    /// These four create what is missing.
    NodeId child(NodeId parent, std::string_view name);
    NodeId intern(NodeId root, const Path& path);
    FocusNodes intern(const Focus& focus);
    /// Of nodes of different further hierarchies.
    RefinementId intern_refinement(std::vector<NodeId> nodes);
    std::optional<NodeId> find(NodeId root, const Path& path) const;
    /// Nothing also for nodes of further hierarchies that were never interned together.
    std::optional<FocusNodes> find(const Focus& focus) const;
    std::optional<RefinementId> find_refinement(std::vector<NodeId> nodes) const;
    /// Whether each of its nodes exists.
    bool has_nodes_of(const Focus& focus) const;
    /// No sibling may have the name. The node is still found by its first name, and by the last few.
    void rename(NodeId id, const std::string& name);
    /// What a process last wrote over its arguments. It is no part of its name. Empty if there is none.
    const std::string& title(NodeId id) const;
    void set_title(NodeId id, std::string title) { titles_[id] = std::move(title); }
    /// A path of the Process hierarchy, by the names that its nodes had at first.
    Path first_names(Path path) const;
    /// The node must have no children.
    void remove(NodeId id);

    NodeId root_of(NodeId id) const;
    /// 0 for a root.
    std::size_t depth(NodeId id) const;
    /// The store relies on the basic hierarchies' having at most two levels.
    static std::size_t greatest_depth(NodeId top) { return top < root::count ? 2 : WIRE_MAX_DEPTH; }
    /// Whether `id` is `ancestor` or lies below it.
    bool within(NodeId id, NodeId ancestor) const;
    Path path(NodeId id) const;
    Focus focus(const FocusNodes& nodes) const;
    std::string name(const Focus& focus) const { return focus.name(hierarchies_); }
    std::string brief_name(const Focus& focus) const { return focus.brief_name(hierarchies_); }
    const std::vector<NodeId>& refinement(RefinementId id) const { return refinements_[id]; }
    RefinementId refinement_count() const { return static_cast<RefinementId>(refinements_.size()); }
    /// As pleat::matches.
    bool matches(const Refinement& pattern, RefinementId id) const;
    bool matches(const Path& pattern, NodeId id) const;
    /// The one that was measured first.
    std::optional<NodeId> first_process() const;
    /// The NAME of a process's `NAME:PID@HOST`.
    std::string program_name(NodeId process) const;
    /// For people: `main`, or `malloc (libc.so.6)`.
    std::string procedure_label(NodeId id) const;

private:
    static constexpr NodeId removed = ~NodeId{0};

    NodeId add_node(std::string_view name);
    std::optional<std::vector<NodeId>> find_nodes(const Refinement& refinement) const;
    std::optional<NodeId> find_child(NodeId parent, std::string_view name) const;
    void forget_name(NodeId id, const std::string& name);

    std::deque<Node> nodes_;
    std::map<NodeId, std::vector<std::string>> former_names_;         ///< oldest first
    std::map<std::pair<NodeId, std::string>, NodeId> by_former_name_; ///< with the parent
    std::map<NodeId, std::string> titles_;
    std::vector<NodeId> unused_;
    Hierarchies hierarchies_;
    std::map<std::string, NodeId, std::less<>> roots_;
    std::vector<std::vector<NodeId>> refinements_; ///< each in order of its nodes' ids
    std::map<std::vector<NodeId>, RefinementId> refinement_ids_;
};

} // namespace pleat
