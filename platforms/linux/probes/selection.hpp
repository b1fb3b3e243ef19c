#pragma once

#include "platforms/arch/code_map.hpp"
#include "platforms/linux/symbols/address_space.hpp"

namespace pleat {

/// The functions of one module that make up one node of the Procedure hierarchy.
struct Selected {
    ProcedureId procedure = any_procedure;
    std::vector<const Function*> functions;
};

/// Whether the function is entered with more than a return address on the stack, and leaves by a jump. The loader's
/// lazy binder is one: what it jumps to is no callee of it, and no probe would see its frame end.
bool starts_within_frame(arch::CodeMap& map, const Function& function);

/// Finds the functions that requests name in each module, once for all the processes that map it.
class Selection {
public:
    /// As in Sink.
    struct Naming {
        std::function<ProcedureId(const Path&)> procedure;
        std::function<void(RequestId, ProcedureId)> resolved;
    };

    explicit Selection(Naming naming) : naming_(std::move(naming)) {}

    std::shared_ptr<arch::CodeMap> code_map(const LoadedModule& loaded);
    /// What the request's function or focus names. It may yield.
    std::shared_ptr<const std::vector<Selected>> of(const Request& request, const LoadedModule& loaded);
    void forget(RequestId request);

private:
    struct Search {
        std::vector<Selected> selected;
        bool has_ended = false;
    };

    struct Known {
        std::shared_ptr<arch::CodeMap> map;
        std::map<std::pair<RequestId, bool>, std::shared_ptr<Search>> searches; ///< by whether it is the main program
        std::uint64_t last_use = 0;
    };

    Known& known(const LoadedModule& loaded);
    std::vector<Selected> select(const Request& request, const LoadedModule& loaded);
    std::vector<Selected> by_procedure(const LoadedModule& loaded, const std::string& pattern);

    Naming naming_;
    std::map<const Module*, Known> modules_;
    std::uint64_t uses_ = 0;
};

} // namespace pleat
