#pragma once

#include "platforms/linux/symbols/address_space.hpp"

#include <unordered_map>

namespace pleat {

/// Where in the code the sampled procedures lie, and from where they mostly call one another.
class CallSites {
public:
    /// A sample had `procedure` at `address`, calling `callee` unless that is any_procedure.
    void note(ProcedureId procedure, ProcedureId callee, const LoadedModule& loaded, Address address);
    std::optional<ProcedureFacts> describe(ProcedureId procedure, ProcedureId callee) const;

private:
    /// Each sample elsewhere takes a vote away, so a place with a majority wins.
    struct MajorityVote {
        std::weak_ptr<const Module> module;
        LinkAddress address{};
        int votes = 0;
    };

    void vote(ProcedureId procedure, ProcedureId callee, const LoadedModule& loaded, Address address);

    std::unordered_map<std::uint64_t, MajorityVote> candidates_;
};

} // namespace pleat
