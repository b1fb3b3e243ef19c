#pragma once

#include "platforms/linux/sampling/code_place.hpp"

#include <unordered_map>

namespace pleat {

/// Where in the code the sampled procedures lie, and in which of their lines they spend most time.
class CallSites {
public:
    void note_procedure(const CodePlace& place);
    /// The frames are the innermost first, without those that are inlined into machine code.
    void note_stack(std::span<const ProcedureId> frames, const CodePlaces& places, bool is_computing, Nanos time);
    /// As in Machine.
    std::optional<ProcedureFacts> describe(ProcedureId procedure, ProcedureId callee) const;

private:
    struct Line {
        RefinementId node = unrefined;
        std::string text;
        Nanos time = 0;
    };

    void count(const CodePlace* caller, ProcedureId callee, Nanos time);

    std::unordered_map<ProcedureId, std::pair<std::weak_ptr<const Module>, LinkAddress>> addresses_;
    std::unordered_map<std::uint64_t, std::vector<Line>> lines_; ///< by procedure and callee
};

} // namespace pleat
