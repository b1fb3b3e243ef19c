#pragma once

#include "common/model/source.hpp"
#include "platforms/elf/module.hpp"

namespace pleat {

/// Where a frame is: an instruction, or a line of a runtime's function. All the samples that were there share it.
struct CodePlace {
    enum class State : std::uint8_t { unread, queued, read };

    ProcedureId procedure = any_procedure;
    CodeKind::Owner owner = CodeKind::Owner::user; ///< of the procedure
    std::weak_ptr<const Module> module{};          ///< none for a runtime's function
    LinkAddress address{};
    int pid = 0; ///< of a process that was there
    bool is_runtime_function = false;
    bool is_in_executable = false;
    /// Of such code, only lines are wanted: its loops and inlined calls are not the user's concern.
    bool is_in_runtime_library = false;
    bool is_called_by_openmp = false;
    State state = State::unread;

    // The rest is known once it has been read.
    std::vector<ProcedureId> inlined{}; ///< the innermost first
    RefinementId loop = unrefined;
    RefinementId line = unrefined; ///< the innermost
    /// The innermost line that the user has written, or failing that the procedure's own.
    RefinementId own_line = unrefined;
    bool has_users_line = false;
    /// That line for a finding, and the procedure that the finding names. It is an inlined one only where the user's
    /// code lies within a runtime's procedure, as a thread's lambda does.
    std::string own_text{};
    ProcedureId own_procedure = any_procedure;
};

/// For each frame of a stack; null where there is nothing to read.
using CodePlaces = std::vector<std::shared_ptr<CodePlace>>;

} // namespace pleat
