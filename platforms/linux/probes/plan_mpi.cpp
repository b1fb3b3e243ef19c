// The part of the plan that keeps the probes that concern MPI in step with the process's libraries.
#include "platforms/linux/probes/plan.hpp"

#include "platforms/arch/evaluation.hpp"

namespace pleat {

/// Modules are searched for MPI only while a request needs it.
void Plan::update_mpi(const std::vector<Request>& requests, const AddressSpace& space) {
    const auto counts_messages = [](const Request& request) { return MpiProbes::counts_messages(request.metric); };
    const auto asks_type_size = [&](const Request& request) {
        return std::ranges::any_of(sink_->metrics()[request.metric].recipes, MpiProbes::asks_type_size);
    };
    const bool counting = std::ranges::any_of(requests, counts_messages);
    mpi_.set_counting(counting);
    needs_mpi_ = counting || std::ranges::any_of(requests, asks_type_size);
    if (needs_mpi_ && mpi_.update(space)) rewrite_mpi_probes();
}

void Plan::inject_mpi_code(AllStop& all_stop) {
    if (!needs_mpi_ || !mpi_.lacks_code()) return;
    mpi_.inject(all_stop);
    rewrite_mpi_probes();
    for (const auto& [spot, use] : uses_)
        if (mpi_.is_asked(spot.module)) change(spot);
}

void Plan::rewrite_mpi_probes() {
    for (auto& [key, probe] : probes_) {
        if (!probe.uses_mpi) continue;
        write_code(probe, key, sink_->metrics()[key.accumulator.metric].recipes[key.recipe]);
        for (const Function* const function : probe.functions) {
            link(key, probe, {key.module, function}, -1);
            link(key, probe, {key.module, function}, 1);
        }
    }
    change_followed();
}

/// The entry's code differs from one function to the next, and is added by hooks().
void Plan::write_message_code(Probe& probe, Probe::Key key) {
    Accumulator& accumulator = accumulators_.at(key.accumulator);
    if (probe.call_stack == 0) probe.call_stack = accumulators_.add_call_stack(accumulator);
    probe.uses_mpi = true;
    probe.follows_jumps = true;
    const arch::Code wanted = probe.guard == 0 ? arch::set_value(1) : arch::if_running(probe.guard, {});
    probe.exit = wanted + mpi_.exit(key.module, key.accumulator.metric, probe.call_stack, accumulator.cell);
}

} // namespace pleat
