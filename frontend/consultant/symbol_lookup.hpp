#pragma once

#include "frontend/hosts/hosts.hpp"

namespace pleat {

struct ProcedureDescription {
    std::uint64_t address = 0; ///< as linked
    std::uint32_t size = 0;
    std::string build_id;
    std::vector<std::string> symbols; ///< linker names
    std::string line;                 ///< such as `halo.c:88`
};

/// Asks the daemons what their symbol tables say of sampled procedures.
class SymbolLookup {
public:
    /// Gets an empty description if no daemon knows the procedure.
    using Described = std::function<void(const ProcedureDescription&)>;

    explicit SymbolLookup(Hosts& hosts);

    /// The line is the one that spends most time calling `callee`, or computing if that is the root.
    void describe(NodeId procedure, NodeId callee, Described described);

private:
    Hosts& hosts_;
    std::map<std::pair<Path, Path>, ProcedureDescription> answers_;
};

} // namespace pleat
