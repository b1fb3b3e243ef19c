#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

/// What a sampled stack means to the person who wrote the program, by the kinds of its frames.
struct StackShape {
    /// The user's own procedures, the innermost first. None for a thread that is parked within a library.
    std::vector<NodeId> own;
    /// What the innermost of them has called, if that has a name.
    std::optional<NodeId> library_call;
    /// The library that it has called into, which says something also where the code has no names.
    std::optional<NodeId> library;
    bool in_own_code = false;
    /// The call tree had no room for its inner frames.
    bool is_cut = false;
    /// Not so in a thread that a library runs by itself.
    bool passes_executable = false;
    /// What the thread waits for, if it is waiting.
    WaitReason wait = WaitReason::other;
    /// The stack is of a read or a write, whatever else it is.
    bool transfers = false;
};

/// What `procedure` has called on this stack, if that has a name.
std::optional<NodeId> callee_within(const StackShape& shape, NodeId procedure);

class StackShapes {
public:
    explicit StackShapes(const Store& store) : store_(store) {}

    /// Valid until trim().
    const StackShape& operator[](CallId call);
    /// Keeps the memory bounded.
    void trim();

private:
    StackShape shape_of(CallId call) const;

    const Store& store_;
    std::unordered_map<CallId, StackShape> shapes_;
};

/// Whether a node of Procedure is a Python function, or the file that holds some.
inline bool is_python(const Resources& resources, NodeId procedure) {
    return resources[procedure].code.form == CodeKind::Form::python;
}
/// The kind of a library's, script's or class's node. Unknown for an executable.
CodeKind code_of(const Store& store, const ModuleRecord& module);
/// What a stack calls a procedure: `com.shop.Cart.total` for a Java method, and else its own name.
std::string frame_name(const Resources& resources, NodeId procedure);
/// Whether any Python function has been sampled.
bool has_python(const Store& store);
/// Whether a node is a procedure of machine code with a name.
bool can_be_probed(const Resources& resources, NodeId procedure);

} // namespace pleat
