#include "platforms/linux/probes/probe_set.hpp"

#include "platforms/arch/evaluation.hpp"

#include <algorithm>

namespace pleat {
namespace {

using arch::Code;

bool mentions_arguments(const Expression& expression) {
    return (expression.kind == Expression::Kind::variable && expression.text != "result") ||
           std::ranges::any_of(expression.operands, mentions_arguments);
}

/// Whether every frame of the function ends at one of its own returns.
bool keeps_frames(arch::CodeMap& map, const Function& function) {
    return std::ranges::all_of(map.frame_users(function), [&](const Function* user) {
        return map.code(*user).open_exits.empty() && (user == &function || user->role == Function::Role::cold);
    });
}

} // namespace

Probe* ProbeSet::add(RequestId request, ProbeKey key, const Recipe& recipe, std::vector<const Function*> functions,
                     arch::Cell guard, arch::CodeMap& map) {
    accumulators_.use(key.accumulator, request);
    Probe& probe = probes_[key];
    const bool known = !probe.users.empty();
    probe.users.insert(request);
    if (known) return nullptr;
    // A piece that the compiler split off adds to its procedure's time, but is no call of it and lacks its arguments.
    if (!key.accumulator.timer || !recipe.condition.empty())
        std::erase_if(functions, [](const Function* one) { return one->role != Function::Role::entry; });
    probe.functions = std::move(functions);
    probe.guard = guard;
    compile(probe, key, recipe, map);
    following_jumps_ += probe.follows_jumps;
    if (probe.follows_results()) following_results_.insert(key);
    return &probe;
}

void ProbeSet::compile(Probe& probe, ProbeKey key, const Recipe& recipe, arch::CodeMap& map) {
    if (MpiProbes::counts_messages(key.accumulator.metric)) return compile_messages(probe, key);
    Accumulator& accumulator = accumulators_.at(key.accumulator);
    probe.unconditional = probe.guard == 0 && recipe.condition.empty();
    if (probe.unconditional && recipe.sum == Recipe::Sum::calls) {
        accumulator.counts_calls = true;
        probe.count = arch::count(accumulator.cell);
        return;
    }

    const auto parsed = [](const std::string& text) {
        return text.empty() ? Expression{.integer = 1} : parse_built_in_expression(text);
    };
    const Expression condition = parsed(recipe.condition);
    const Expression operand = parsed(recipe.sum == Recipe::Sum::result ? "result" : recipe.operand);
    const bool at_exit = condition.mentions("result") || operand.mentions("result");
    const bool timed = key.accumulator.timer;

    if (probe.call_stack == 0 && at_exit &&
        (timed || mentions_arguments(condition) || mentions_arguments(operand) ||
         !std::ranges::all_of(probe.functions, [&](auto* one) { return keeps_frames(map, *one); })))
        probe.call_stack = accumulators_.add_call_stack(accumulator);
    arch::Setting setting{.calls = probe.call_stack};
    probe.uses_mpi = MpiProbes::asks_type_size(recipe);
    if (probe.uses_mpi)
        setting.type_size = mpi_.type_size(key.module, accumulator.cell + (timed ? TIMER_MISSED : SUM_UNKNOWN));

    Code code = !timed    ? arch::evaluate(operand, setting) + arch::add_value(accumulator.cell)
                : at_exit ? arch::add_time_of_call(accumulator.cell, setting.calls)
                          : arch::start_timer(accumulator.cell);
    if (!recipe.condition.empty()) code = arch::if_true(arch::evaluate(condition, setting), code);
    if (probe.guard != 0) code = arch::if_running(probe.guard, code);

    probe.reads_clock = timed;
    probe.timer = timed && !at_exit ? accumulator.cell : 0;
    probe.follows_jumps = timed || setting.calls != 0;
    if (setting.calls != 0) {
        probe.entry = arch::push_call(setting.calls);
        if (timed) probe.entry += arch::note_start_of_call(accumulator.cell, setting.calls);
        probe.exit = arch::on_call_end(setting.calls, code);
    } else {
        (at_exit ? probe.exit : probe.entry) = std::move(code);
    }
}

/// The entry's code differs from one function to the next, and is added by hooks_for().
void ProbeSet::compile_messages(Probe& probe, ProbeKey key) {
    Accumulator& accumulator = accumulators_.at(key.accumulator);
    if (probe.call_stack == 0) probe.call_stack = accumulators_.add_call_stack(accumulator);
    probe.uses_mpi = true;
    probe.follows_jumps = true;
    const arch::Code wanted = probe.guard == 0 ? arch::set_value(1) : arch::if_running(probe.guard, {});
    probe.exit = wanted + mpi_.exit(key.module, key.accumulator.metric, probe.call_stack, accumulator.cell);
}

ProbeSet::Probes::iterator ProbeSet::remove(Probes::iterator probe) {
    following_jumps_ -= probe->second.follows_jumps;
    following_results_.erase(probe->first);
    return probes_.erase(probe);
}

void ProbeSet::forget_module(Address begin) {
    at_calls_.erase(begin);
    for (auto probe = probes_.lower_bound({begin}); probe != probes_.end() && probe->first.module == begin;) {
        if (probe->second.call_stack != 0)
            accumulators_.at(probe->first.accumulator).spare_stacks.push_back(probe->second.call_stack);
        probe = remove(probe);
        yield_if_due();
    }
}

void ProbeSet::clear() {
    clear_gradually(probes_);
    accumulators_.clear();
}

std::string_view ProbeSet::code_at_calls(Address module) const {
    const auto found = at_calls_.find(module);
    return found == at_calls_.end() ? std::string_view() : found->second;
}

} // namespace pleat
