#include "common/error.hpp"
#include "platforms/linux/probes/image.hpp"
#include "platforms/linux/tracing/targets.hpp"

namespace pleat {
namespace {

/// How long a thread that is about to add a filter waits for the others to leave their waits.
constexpr Nanos filter_patience = 50 * millisecond;

} // namespace

std::optional<Nanos> Image::longest_poll_interval() const {
    if (waits_.way() != Waits::Way::spinning || members_.empty()) return std::nullopt;
    // Without timers, threads wait only in exec and dlopen, which are slow anyway.
    return plan_->follows_jumps() ? 3 * millisecond : 10 * millisecond;
}

void Image::choose_way_of_waiting(Standstill& standstill, bool first_time) {
    if (plan_->misses_system_calls())
        waits_.set_way(Waits::Way::spinning);
    else if (first_time)
        waits_.set_way(Waits::way_allowed(standstill, *seats_.slab()));
}

Waits::Waiters Image::answer_at_once(Nanos patience) {
    Waits::Waiters answered, others;
    for (const auto& [tid, wanted] : waits_.take_waiters()) {
        const auto seat = seats_.all().find(tid);
        if (seat == seats_.all().end()) continue;
        const Process& process = *seat->second.thread->process;
        if (wanted == WANT_EXEC) {
            read(seat->second, Meter::Occasion::last_chance);
        } else if (wanted == WANT_FILTER) {
            if (!prepare_for_filter(tid, patience)) continue;
        } else if (wanted > WANT_LAST && !targets_.wants_to_grow() && plan_->has_probes_for(process, wanted)) {
            unplanned_targets_.push_back(wanted);
            targets_.add(seats_.process(), *seats_.slab(), wanted, true);
        } else if (wanted != WANT_UNTRACED && !process.suspends_maker) {
            // A vfork child goes on without its probes: they need its maker stopped, who waits for it.
            others[tid] = wanted;
            continue;
        }
        answered[tid] = wanted;
    }
    if (!members_.empty()) waits_.answer(answered);
    return others;
}

bool Image::prepare_for_filter(int tid, Nanos patience) {
    if (filter_announced_ == 0) {
        waits_.set_way(Waits::Way::spinning);
        try {
            if (!seats_.all().at(tid).thread->process->suspends_maker)
                if (Standstill standstill(services_.tracer, members(), patience); standstill)
                    seats_.reserve_spare_slots(standstill);
        } catch (const Error&) {
            // It is refused only if it comes to need them.
        }
        filter_announced_ = now();
    }
    // The filter may be for all threads, and another may have found system calls allowed just before.
    return members_.empty() || waits_.is_only_waiter(tid) || now() > filter_announced_ + filter_patience;
}

void Image::follow(const Waits::Waiters& waiting) {
    const Process& process = *members_.front();
    for (const Address target : std::exchange(unplanned_targets_, {}))
        if (!plan_.edit().follow(process, target)) targets_.clear(process, *seats_.slab());
    for (const auto& [tid, wanted] : waiting)
        if (wanted > WANT_LAST) plan_.edit().follow(process, wanted);
}

void Image::note_targets(const Waits::Waiters& waiting) {
    const Process& process = *members_.front();
    if (plan_.edit().take_forgotten()) targets_.clear(process, *seats_.slab());
    for (const auto& [tid, wanted] : waiting)
        if (wanted > WANT_LAST) targets_.add(process, *seats_.slab(), wanted, plan_->follows(wanted));
}

void Image::make_up_for_missed_wait(Seat& seat) {
    seats_.slot(seat).set(SLOT_GAVE_UP, false);
    if (refused_ || leaving_) return;
    // It may have been about to add a filter.
    waits_.set_way(Waits::Way::spinning);
    outdate();
    mark_unmarked(partial);
    services_.sink.notice(fmt::format("{} has gone on without its new probes, as pleatd was too slow to put them in",
                                      process_name(seat.thread->process->pid)));
}

} // namespace pleat
