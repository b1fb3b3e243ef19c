#include "platforms/linux/sampling/call_sites.hpp"

#include <algorithm>

namespace pleat {
namespace {

constexpr std::size_t most_calls = 1 << 15;
constexpr std::size_t most_lines = 16;

std::uint64_t key_of(ProcedureId procedure, ProcedureId callee) { return std::uint64_t{procedure} << 32 | callee; }

} // namespace

void CallSites::note_procedure(const CodePlace& place) { addresses_[place.procedure] = {place.module, place.address}; }

// Which of the frames between two of the user's procedures a finding will name is not known here, so each counts as a
// callee. A runtime's function is followed past the machine code that leads to the next one.
void CallSites::note_stack(std::span<const ProcedureId> frames, const CodePlaces& places, bool is_computing,
                           Nanos time) {
    const CodePlace* in_machine_code = nullptr;
    const CodePlace* in_runtime = nullptr;
    for (std::size_t depth = frames.size(); depth-- > 0;) {
        const CodePlace* const place = places[depth].get();
        const bool has_line = place && !place->own_text.empty();
        const ProcedureId callee = has_line ? place->own_procedure : frames[depth];
        if (depth > 0 && places[depth] == places[depth - 1] && frames[depth] == frames[depth - 1]) continue;
        count(in_machine_code, callee, time);
        count(in_runtime, callee, time);
        if (!has_line) continue;
        const CodePlace*& caller = place->is_runtime_function ? in_runtime : in_machine_code;
        if (place->has_users_line || !caller || !caller->has_users_line) caller = place;
    }
    for (const CodePlace* const caller : {in_machine_code, in_runtime})
        if (is_computing || caller == places.front().get()) count(caller, any_procedure, time);
}

// With too many lines, a new one takes over from the least (Metwally, Agrawal and El Abbadi's Space-Saving).
void CallSites::count(const CodePlace* caller, ProcedureId callee, Nanos time) {
    if (!caller) return;
    if (lines_.size() == most_calls) lines_.clear(); // those that matter are soon back
    std::vector<Line>& lines = lines_[key_of(caller->own_procedure, callee)];
    auto line = std::ranges::find(lines, caller->own_line, &Line::node);
    if (line == lines.end()) {
        line = lines.size() < most_lines ? lines.emplace(line) : std::ranges::min_element(lines, {}, &Line::time);
        *line = {caller->own_line, caller->own_text, line->time};
    }
    line->time += time;
}

std::optional<ProcedureFacts> CallSites::describe(ProcedureId procedure, ProcedureId callee) const {
    ProcedureFacts facts;
    if (const auto lines = lines_.find(key_of(procedure, callee)); lines != lines_.end())
        facts.line = std::ranges::max_element(lines->second, {}, &Line::time)->text;
    const auto seen = addresses_.find(procedure);
    const auto module = seen == addresses_.end() ? nullptr : seen->second.first.lock();
    if (!module) return facts.line.empty() ? std::nullopt : std::optional(facts);
    // More is noted while the module's tables are read.
    const LinkAddress address = seen->second.second;
    const Function* sampled = module->function_at(address);
    if (!sampled) return std::nullopt;

    facts.build_id = module->build_id();
    for (const Function* function : module->find(module->procedure_name(*sampled))) {
        if (function->role == Function::Role::cold) continue;
        if (sampled->role != Function::Role::entry) sampled = function;
        if (function->named) facts.symbols.emplace_back(module->linker_name(*function));
    }
    facts.address = sampled->address.value();
    facts.size = sampled->size;
    return facts;
}

} // namespace pleat
