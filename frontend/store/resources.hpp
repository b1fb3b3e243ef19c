#pragma once

#include "common/focus.hpp"
#include "common/time.hpp"
#include "wire/shared.h"

#include <array>
#include <deque>
#include <map>
#include <optional>

namespace pleat {

/// A node of any hierarchy. The id of one that was removed is used again.
using NodeId = std::uint32_t;

/// The hierarchies' roots, numbered as on the wire and in recordings.
namespace root {
enum : NodeId { machine, process, procedure, opcode, count };
}

/// A focus as one node of each hierarchy, indexed by its root.
using FocusNodes = std::array<NodeId, root::count>;
inline constexpr FocusNodes whole_program{root::machine, root::process, root::procedure, root::opcode};

struct Node {
    std::string name;
    NodeId parent = 0;
    NodeId host = root::machine; ///< of a process or thread
    int system_id = 0;           ///< its pid or tid
    int rank = -1;
    wire_state state = WIRE_RUNNING;
    bool library = false;
    Span life;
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
    bool exists(NodeId id) const { return id < root::count || nodes_[id].parent != removed; }

    /// These three create what is missing.
    NodeId child(NodeId parent, std::string_view name);
    NodeId intern(NodeId root, const Path& path);
    FocusNodes intern(const Focus& focus);
    std::optional<NodeId> find(NodeId root, const Path& path) const;
    std::optional<FocusNodes> find(const Focus& focus) const;
    /// No sibling may have the name. The node is still found by its first name, and by the last few.
    void rename(NodeId id, const std::string& name);
    /// A path of the Process hierarchy, by the names that its nodes had at first.
    Path first_names(Path path) const;
    /// The node must have no children.
    void remove(NodeId id);

    NodeId root_of(NodeId id) const;
    /// Whether `id` is `ancestor` or lies below it.
    bool within(NodeId id, NodeId ancestor) const;
    Path path(NodeId id) const;
    Focus focus(const FocusNodes& nodes) const;
    /// As pleat::matches.
    bool matches(const Path& pattern, NodeId id) const;
    /// The one that was measured first.
    std::optional<NodeId> first_process() const;
    /// The NAME of a process's `NAME:PID@HOST`.
    std::string program_name(NodeId process) const;
    /// For people: `main`, or `malloc (libc.so.6)`.
    std::string procedure_label(NodeId id) const;

private:
    static constexpr NodeId removed = ~NodeId{0};

    std::optional<NodeId> find_child(NodeId parent, std::string_view name) const;
    void forget_name(NodeId id, const std::string& name);

    std::deque<Node> nodes_;
    std::map<NodeId, std::vector<std::string>> former_names_;         ///< oldest first
    std::map<std::pair<NodeId, std::string>, NodeId> by_former_name_; ///< with the parent
    std::vector<NodeId> unused_;
};

} // namespace pleat
