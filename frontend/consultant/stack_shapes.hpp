#pragma once

#include "frontend/store/store.hpp"

namespace pleat {

/// What a sampled stack means to the person who wrote the program.
struct StackShape {
    /// What it is about, if the thread is waiting.
    enum class Call : std::uint8_t {
        other,
        lock,
        barrier,  ///< or a message
        start_up, ///< of MPI
        transfer, ///< a read or a write
        storage,  ///< waits for a disk
        poll,
        listen, ///< a server's wait for work
    };

    /// The user's own procedures, the innermost first. None for a thread that is parked within a library.
    std::vector<NodeId> own;
    /// What the innermost of them has called, if that has a name.
    std::optional<NodeId> library_call;
    bool in_own_code = false;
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
    enum class Origin : std::uint8_t { program, launcher, installed, nameless_program, runtime_in_program, runtime };

    Origin origin_of(NodeId procedure);
    bool is_installed(const std::string& library) const;
    StackShape shape_of(CallId call);

    const Store& store_;
    std::unordered_map<CallId, StackShape> shapes_;
    std::unordered_map<NodeId, Origin> origins_;
};

/// False for code that is known only by its address, for the PLT, and for the sampler's stand-ins such as `(unknown
/// code)`.
bool is_named_procedure(std::string_view name);

} // namespace pleat
