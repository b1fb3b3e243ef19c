#include "platforms/linux/probes/plan.hpp"

#include "platforms/arch/evaluation.hpp"

#include <link.h>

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

/// The loader also gives notice before a change, which is of no use to us.
Code when_libraries_are_ready(const LoadedModule& loader, const Code& code) {
    static_assert(r_debug::RT_CONSISTENT == 0);
    const auto state = loader.module->symbol("_r_debug");
    return state ? arch::if_clear(loader.bias + *state + offsetof(r_debug, r_state), code) : code;
}

Code framed(const Code& body, bool keep_flags) {
    return body.empty() ? body : arch::enter_probe(keep_flags) + body + arch::leave_probe(keep_flags);
}

} // namespace

void Plan::write_code(Probe& probe, Probe::Key key, const Recipe& recipe) {
    if (MpiProbes::counts_messages(key.accumulator.metric)) return write_message_code(probe, key);
    Accumulator& accumulator = accumulators_.at(key.accumulator);
    probe.unconditional = probe.guard == 0 && recipe.condition.empty();
    if (probe.unconditional && recipe.sum == Recipe::Sum::calls) {
        accumulator.counts_calls = true;
        probe.count = arch::count(accumulator.cell);
        return;
    }
    const Mapped& module = modules_.at(key.module);
    const auto parsed = [](const std::string& text) {
        return text.empty() ? Expression{.integer = 1} : parse_built_in_expression(text);
    };
    const Expression condition = parsed(recipe.condition);
    const Expression operand = parsed(recipe.sum == Recipe::Sum::result ? "result" : recipe.operand);
    const bool at_exit = condition.mentions("result") || operand.mentions("result");
    const bool timed = key.accumulator.timer;

    if (probe.call_stack == 0 && at_exit &&
        (timed || mentions_arguments(condition) || mentions_arguments(operand) ||
         !std::ranges::all_of(probe.functions, [&](auto* one) { return keeps_frames(*module.map, *one); })))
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

arch::Hooks Plan::hooks(Spot spot, const Use& use, Address routines) {
    const arch::FunctionFlow& code = modules_.at(spot.module).map->code(*spot.function);
    const auto call = [&](arch::Routine routine) { return arch::call_routine(routines, routine); };
    arch::Hooks hooks;

    Code counts, timers, sums;
    arch::Cell own_timer = 0;
    for (const Probe::Key& key : use.starting) {
        const Probe& probe = probes_.at(key);
        counts += probe.count;
        // Plain timers start first, since they may be what the others are restricted to.
        (probe.timer != 0 && probe.unconditional ? timers : sums) += probe.entry;
        if (MpiProbes::counts_messages(key.accumulator.metric))
            sums += mpi_.entry(spot.module, *spot.function, probe.call_stack);
        if (own_timer == 0) own_timer = probe.timer;
    }
    if (use.tells_of_libraries)
        sums += when_libraries_are_ready(modules_.at(spot.module).loaded, arch::announce_libraries(routines));
    const auto for_program = [&](const Code& body) {
        return mpi_.is_asked(spot.module) ? arch::unless_asking(body) : body;
    };
    hooks.entry = code.flags_live_at_entry ? framed(for_program(counts + timers + sums), true)
                                           : for_program(counts) + framed(for_program(timers + sums), false);

    if ((use.followed || !use.ending.empty()) && !use.no_exit) {
        std::set<Probe::Key> ending = use.followed ? result_probes_ : std::set<Probe::Key>();
        for (const auto& [key, count] : use.ending) ending.insert(key);
        Code results, losses;
        for (const Probe::Key& key : ending) {
            const Probe& probe = probes_.at(key);
            results += probe.exit;
            if (probe.call_stack != 0)
                losses += MpiProbes::counts_messages(key.accumulator.metric)
                              ? mpi_.lose_call(key.module, probe.call_stack)
                              : arch::lose_call(probe.call_stack);
        }
        hooks.exit = framed(for_program(results) + arch::stop_timers(own_timer), code.flags_live_at_exit);
        const Code follow = call(arch::Routine::follow_jump);
        if (!code.open_exits.empty())
            hooks.open_exit = {
                arch::enter_probe(code.flags_live_at_jump),
                (results.empty() ? arch::if_frame_is_timed(follow) : follow + arch::if_true({}, losses)) +
                    arch::leave_probe(code.flags_live_at_jump)};
    }
    const Code& at_calls = modules_.at(spot.module).at_calls;
    if (spot.function->role != Function::Role::cold) hooks.entry += at_calls;
    if (!use.no_exit) hooks.exit += at_calls;
    if (use.cuts_stack && !use.no_exit && !use.no_entry) {
        const bool switches = modules_.at(spot.module).map->landmarks().switches_stacks(*spot.function);
        hooks.stack_cut = {arch::enter_probe(false),
                           call(switches ? arch::Routine::switch_stack : arch::Routine::cut_stack) +
                               arch::leave_probe(false)};
    }
    if (!use.system_calls.empty() && !use.no_exit)
        hooks.system_calls = {use.system_calls, framed(arch::announce_system_call(routines), true)};
    if (!use.mappings.empty())
        hooks.after_system_calls = {use.mappings, framed(arch::announce_mapped_code(routines), true)};
    if (use.finds_unwind_entries) hooks.entry.insert(0, arch::find_unwind_entry());
    if (use.no_entry) hooks.entry.clear();
    return hooks;
}

} // namespace pleat
