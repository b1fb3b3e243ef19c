#include "platforms/linux/probes/hooks.hpp"

#include "platforms/arch/evaluation.hpp"
#include "platforms/runtimes/libc/libc.hpp"

namespace pleat {
namespace {

using arch::Code;
using arch::Routine;

/// The loader also gives notice before a change, which is of no use to us.
Code when_libraries_are_ready(const LoadedModule& loader, const Code& code) {
    const auto state = libc::loader_state(*loader.module);
    return state ? arch::if_clear(loader.bias + *state, code) : code;
}

Code framed(const Code& body, bool keep_flags) {
    return body.empty() ? body : arch::enter_probe(keep_flags) + body + arch::leave_probe(keep_flags);
}

class HookWriter {
public:
    HookWriter(FunctionInstance instance, const ProbePoints& points, const ProbeSet& probes, Address routines)
        : instance_(instance), module_(points.module(instance.module)), points_(points.at(instance)),
          flow_(module_.map->code(*instance.function)), probes_(probes), routines_(routines) {}

    arch::Hooks write() const {
        arch::Hooks hooks;
        if (!points_.no_entry) hooks.entry = entry();
        if (!points_.mappings.empty())
            hooks.after_system_calls = {points_.mappings, framed(arch::announce_mapped_code(routines_), true)};
        if (points_.no_exit) return hooks;
        if (points_.followed || !points_.ending.empty()) add_exits(hooks);
        hooks.exit += probes_.code_at_calls(instance_.module);
        if (points_.cuts_stack && !points_.no_entry) hooks.stack_cut = stack_cut();
        if (!points_.system_calls.empty())
            hooks.system_calls = {points_.system_calls, framed(arch::announce_system_call(routines_), true)};
        return hooks;
    }

private:
    /// The calls that our own injected code makes are not the program's.
    Code for_program(const Code& body) const {
        return probes_.mpi().is_asked(instance_.module) ? arch::unless_asking(body) : body;
    }

    Code entry() const {
        Code counts, timers, sums;
        for (const ProbeKey& key : points_.starting) {
            const Probe& probe = probes_.at(key);
            counts += probe.count;
            // Plain timers start first, since they may be what the others are restricted to.
            (probe.timer != 0 && probe.unconditional ? timers : sums) += probe.entry;
            if (MpiProbes::counts_messages(key.accumulator.metric))
                sums += probes_.mpi().entry(instance_.module, *instance_.function, probe.call_stack);
        }
        if (points_.tells_of_libraries)
            sums += when_libraries_are_ready(module_.loaded, arch::announce_libraries(routines_));
        Code code = points_.finds_unwind_entries ? arch::find_unwind_entry() : Code();
        code += flow_.flags_live_at_entry ? framed(for_program(counts + timers + sums), true)
                                          : for_program(counts) + framed(for_program(timers + sums), false);
        if (instance_.function->role != Function::Role::cold) code += probes_.code_at_calls(instance_.module);
        return code;
    }

    arch::Cell own_timer() const {
        for (const ProbeKey& key : points_.starting)
            if (const arch::Cell timer = probes_.at(key).timer) return timer;
        return 0;
    }

    void add_exits(arch::Hooks& hooks) const {
        std::set<ProbeKey> ending = points_.followed ? probes_.following_results() : std::set<ProbeKey>();
        for (const auto& [key, count] : points_.ending) ending.insert(key);
        Code results, losses;
        for (const ProbeKey& key : ending) {
            const Probe& probe = probes_.at(key);
            results += probe.exit;
            if (probe.call_stack == 0) continue;
            losses += MpiProbes::counts_messages(key.accumulator.metric)
                          ? probes_.mpi().lose_call(key.module, probe.call_stack)
                          : arch::lose_call(probe.call_stack);
        }
        hooks.exit = framed(for_program(results) + arch::stop_timers(own_timer()), flow_.flags_live_at_exit);
        if (flow_.open_exits.empty()) return;
        const Code follow = arch::call_routine(routines_, Routine::follow_jump);
        const Code body = results.empty() ? arch::if_frame_is_timed(follow) : follow + arch::if_true({}, losses);
        hooks.open_exit = {arch::enter_probe(flow_.flags_live_at_jump),
                           body + arch::leave_probe(flow_.flags_live_at_jump)};
    }

    arch::ValueHook stack_cut() const {
        const bool switches = module_.map->landmarks().switches_stacks(*instance_.function);
        const Code call = arch::call_routine(routines_, switches ? Routine::switch_stack : Routine::cut_stack);
        return {arch::enter_probe(false), call + arch::leave_probe(false)};
    }

    FunctionInstance instance_;
    const ModulePoints& module_;
    const FunctionPoints& points_;
    const arch::FunctionFlow& flow_;
    const ProbeSet& probes_;
    Address routines_;
};

} // namespace

arch::Hooks hooks_for(FunctionInstance instance, const ProbePoints& points, const ProbeSet& probes, Address routines) {
    return HookWriter(instance, points, probes, routines).write();
}

} // namespace pleat
