// Reports and the consultant must tell the user's own procedures from a library's, and a lock from a barrier. That
// takes knowledge of each language's runtime, which only the daemon may have.
//
// So the daemon sends a CodeKind with each procedure and a ProgramRole with each process, and recordings keep them.
// platforms/runtimes/names decides them. The frontend and the visis go by these, and never by a name.
//
// The numbers are on the wire and in recordings, so values may only be added at the end.
#pragma once

#include <cstdint>
#include <string_view>

namespace pleat {

/// What a thread that waits in a procedure waits for. Of several on one stack, the last in this list counts.
enum class WaitReason : std::uint8_t {
    other,
    lock,
    condition,        ///< or a join
    interpreter_lock, ///< of a whole stack only: a condition that the interpreter itself waits on
    transfer,         ///< a read or a write
    storage,          ///< a disk
    poll,
    listen,   ///< a server's next request
    barrier,  ///< or a message
    start_up, ///< the other ranks of a job, at its start or end
};

/// What a node of the Procedure hierarchy is: a procedure, or the library or script that holds some.
struct CodeKind {
    enum class Form : std::uint8_t {
        unknown,  ///< no daemon has measured it
        native,   ///< machine code with a name
        unnamed,  ///< machine code that is known only by its address
        stand_in, ///< no procedure: the PLT, or an entry such as `(not sampled)`
        python,
        java,    ///< a method, below its class
        jit,     ///< any other function that a JIT compiler has named
        inlined, ///< a function of which its module has only inlined copies
    };
    enum class Owner : std::uint8_t {
        user,
        library, ///< one that is installed on the system, or as a package
        runtime, ///< of a language, of threads or of MPI
    };

    Form form = Form::unknown;
    Owner owner = Owner::user;
    WaitReason wait = WaitReason::other;
    /// It reads or writes, whatever else it waits for.
    bool transfers = false;
    /// The program starts here: in the user's `main`, and before that in the runtime's entry point.
    bool is_entry = false;
    /// Its name is the one that people know, with so many letters before it.
    std::uint8_t alias_prefix = 0;

    bool has_name() const { return form != Form::unnamed && form != Form::stand_in; }
    /// It lies in no executable or library, and a language's runtime runs it.
    bool is_runtime_function() const { return form == Form::python || form == Form::java || form == Form::jit; }
    /// No probe can go into it.
    bool is_only_sampled() const { return is_runtime_function() || form == Form::inlined; }
    /// Whether `cpu` can be its own, and not only that of the procedure that runs or holds it.
    bool has_own_code() const { return form != Form::python && form != Form::inlined; }
    bool operator==(const CodeKind&) const = default;

    /// As one number, with four bits for each member and the first member lowest.
    std::uint32_t pack() const;
    /// Fails on a number that pack() never gives.
    static CodeKind unpack(std::int64_t packed);
};

/// A node of the Procedure hierarchy, as far as names tell.
struct CodeName {
    std::string_view library;  ///< empty in an executable
    std::string_view file;     ///< the library's; empty if it is not known
    std::string_view function; ///< empty for the library itself
};

/// pleat's own entries in the Procedure hierarchy stand in parentheses.
inline bool is_stand_in(std::string_view name) { return name.starts_with('(') && name.ends_with(')'); }

/// What a process is there for.
enum class ProgramRole : std::uint8_t {
    ordinary,
    build_tool, ///< it polls mostly for news of the processes that it has started
    launcher,   ///< the same, and it does nothing but start a parallel job and wait for it
};

/// Fails on a number that is no role.
ProgramRole to_program_role(std::int64_t number);

} // namespace pleat
