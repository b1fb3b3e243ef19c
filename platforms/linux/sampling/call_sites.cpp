#include "platforms/linux/sampling/call_sites.hpp"

#include "common/fiber.hpp"
#include "platforms/elf/source_lines.hpp"

namespace pleat {
namespace {

constexpr std::size_t most_candidates = 1 << 16;

std::uint64_t key_of(ProcedureId procedure, ProcedureId callee) { return std::uint64_t{procedure} << 32 | callee; }

} // namespace

void CallSites::note(ProcedureId procedure, ProcedureId callee, const LoadedModule& loaded, Address address) {
    vote(procedure, any_procedure, loaded, address);
    if (callee != any_procedure) vote(procedure, callee, loaded, address);
}

void CallSites::vote(ProcedureId procedure, ProcedureId callee, const LoadedModule& loaded, Address address) {
    if (candidates_.size() == most_candidates) candidates_.clear(); // those that matter are soon back
    MajorityVote& candidate = candidates_[key_of(procedure, callee)];
    if (candidate.votes == 0) candidate = {loaded.module, address - loaded.bias};
    candidate.votes += candidate.address == address - loaded.bias ? 1 : -1;
}

std::optional<ProcedureFacts> CallSites::describe(ProcedureId procedure, ProcedureId callee) const {
    const auto call = candidates_.find(key_of(procedure, callee));
    const auto seen = call != candidates_.end() ? call : candidates_.find(key_of(procedure, any_procedure));
    const auto module = seen == candidates_.end() ? nullptr : seen->second.module.lock();
    if (!module) return std::nullopt;
    // More is noted while the module's tables are read.
    const LinkAddress address = seen->second.address;
    const bool has_call = call != candidates_.end();
    const Function* sampled = module->function_at(address);
    if (!sampled) return std::nullopt;

    ProcedureFacts facts{.build_id = module->build_id()};
    for (const Function* function : module->find(module->procedure_name(*sampled))) {
        if (function->role == Function::Role::cold) continue;
        if (sampled->role != Function::Role::entry) sampled = function;
        if (function->named) facts.symbols.emplace_back(module->linker_name(*function));
    }
    facts.address = sampled->address.value();
    facts.size = sampled->size;
    if (!has_call) return facts;
    const LinkAddress place = callee == any_procedure ? sampled->address : address;
    in_background([&] { facts.line = source_lines(*module, place).back().place; });
    return facts;
}

} // namespace pleat
