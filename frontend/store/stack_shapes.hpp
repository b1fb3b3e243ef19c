#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

/// What a sampled stack means to the person who wrote the program.
struct StackShape {
    /// What it is about, if the thread is waiting. Of several on one stack, the last in this list counts.
    enum class Call : std::uint8_t {
        other,
        lock,
        condition,        ///< or a join
        interpreter_lock, ///< Python's
        transfer,         ///< a read or a write
        storage,          ///< waits for a disk
        poll,
        listen,   ///< a server's wait for work
        barrier,  ///< or a message
        start_up, ///< of MPI
    };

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
    Call call = Call::other;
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
    /// From the most to the least likely to be the user's own.
    enum class Origin : std::uint8_t {
        program,
        installed_script,
        launcher,
        installed,
        nameless_program,
        runtime_in_program,
        runtime
    };
    /// What a procedure's name and library tell.
    struct Traits {
        Origin origin = Origin::runtime;
        StackShape::Call call = StackShape::Call::other;
        bool transfers = false;
        bool named = false;
        bool python = false;
    };

    const Traits& traits_of(NodeId procedure);
    Origin origin_of(NodeId procedure) const;
    bool is_installed(const std::string& library) const;
    std::optional<NodeId> remove_interpreter(std::vector<NodeId>& frames);
    StackShape shape_of(CallId call);

    const Store& store_;
    std::unordered_map<CallId, StackShape> shapes_;
    std::unordered_map<NodeId, Traits> traits_;
};

/// False for code that is known only by its address, for the PLT, and for the sampler's stand-ins such as `(unknown
/// code)`.
bool is_named_procedure(std::string_view name);
/// Whether it is `MODULE+0xADDRESS`.
bool is_address(std::string_view name);
/// Whether a node under Procedure is a Python file, such as `app.py` or `<string>`, and not a library.
bool is_python_file(std::string_view name);
bool is_python_function(const Resources& resources, NodeId procedure);
/// Whether a node is a procedure of machine code with a name.
bool can_be_probed(const Resources& resources, NodeId procedure);

} // namespace pleat
