#include "common/error.hpp"
#include "platforms/linux/probes/image.hpp"
#include "platforms/linux/tracing/targets.hpp"

namespace pleat {
namespace {

/// How long a thread that is about to add a filter waits for the others to leave their waits.
constexpr Nanos filter_patience = 50 * millisecond;
/// A tail call waits no longer than this for other work. Its timer then stops at the jump, and is marked.
constexpr Nanos jump_patience = 3 * millisecond;

bool is_jump(Address wanted) { return wanted > WANT_LAST; }

} // namespace

std::optional<Nanos> Image::longest_poll_interval() const {
    if (rendezvous_.mode() != Rendezvous::Mode::spinning || members_.empty()) return std::nullopt;
    // Without timers, threads wait only in exec and dlopen, which are slow anyway.
    return plan().follows_jumps() ? 3 * millisecond : 10 * millisecond;
}

void Image::choose_wait_mode(AllStop& all_stop, bool first_time) {
    if (plan().points().misses_system_calls())
        rendezvous_.set_mode(Rendezvous::Mode::spinning);
    else if (first_time)
        rendezvous_.set_mode(Rendezvous::best_mode(all_stop, *threads_.data_memory()));
}

void Image::serve_threads() {
    const Yielding yielding(false);
    if (!is_active()) return;
    try {
        if (threads_.has_held_threads()) threads_.give_held_threads_slots();
    } catch (const Error& error) {
        refuse(error.what());
    }
    Rendezvous::Waiters answered;
    for (const auto& [tid, wanted] : rendezvous_.take_waiters())
        if (const auto probed = threads_.all().find(tid);
            probed != threads_.all().end() && serve(probed->second, wanted))
            answered[tid] = wanted;
    if (!is_active()) return;
    rendezvous_.answer(answered);

    const auto is_long_past = [](Nanos time) { return time != 0 && now() - time > jump_patience; };
    const bool is_unstoppable = services_.tracer.is_unstoppable(members_.front()->pid);
    if (is_long_past(planning_since_) || (is_unstoppable && is_long_past(unstopped_since_))) release_waiters(true);
}

bool Image::serve(ProbedThread& probed, Address wanted) {
    Thread& thread = *probed.thread;
    switch (wanted) {
    case WANT_EXEC:
        inspect();
        read(probed, SlotReader::Occasion::last_chance);
        return true;
    case WANT_FILTER: return prepare_for_filter(thread.tid);
    case WANT_UNTRACED: stop_at_clone(thread); return false;
    default: break;
    }
    // A vfork child goes on without its probes. Inserting them needs the parent stopped, and the parent is waiting for
    // the child.
    if (thread.process->suspends_parent) {
        if (is_jump(wanted) && !is_behind() && !is_updating_ && plan().has_probes_for(word_reader(), wanted)) {
            unplanned_targets_.push_back(wanted);
            targets_.add(threads_.process(), *threads_.data_memory(), wanted, true);
        }
        return true;
    }
    Waiter& waiter = waiters_[thread.tid];
    if (waiter.wanted == wanted) return false;
    waiter = {.wanted = wanted};
    if (is_jump(wanted)) return false;
    // Hold the thread: the update may take long, and it would keep waking us meanwhile.
    waiter.hold = services_.tracer.hold(thread);
    outdate();
    return false;
}

bool Image::prepare_for_filter(int tid) {
    if (filter_announced_ == 0) {
        rendezvous_.set_mode(Rendezvous::Mode::spinning);
        try {
            if (!threads_.all().at(tid).thread->process->suspends_parent)
                if (AllStop all_stop(services_.tracer, members(), filter_patience); all_stop)
                    threads_.reserve_spare_slots(all_stop);
        } catch (const Error&) {
            // Spare slots are optional. Probes are refused later if a thread lacks one.
        }
        filter_announced_ = now();
    }
    // The filter may apply to all threads, and another waiter may be about to call futex. Give it time to finish.
    return members_.empty() || rendezvous_.is_only_waiter(tid) || now() > filter_announced_ + filter_patience;
}

/// The thread takes up its new resume mode only after a stop.
void Image::stop_at_clone(Thread& thread) {
    if (!watches_clones_) return rendezvous_.answer({{thread.tid, WANT_UNTRACED}});
    services_.tracer.set_resume_mode(thread, ResumeMode::to_system_call);
    services_.tracer.interrupt(thread, [weak = weak_from_this()](Thread& stopped, const Registers&) {
        if (const auto image = weak.lock(); image && image->is_active())
            image->rendezvous_.answer({{stopped.tid, WANT_UNTRACED}});
    });
}

ProbePoints::WordReader Image::word_reader() const {
    return [this](Address address) { return members_.empty() ? 0 : threads_.process().read_word(address).value_or(0); };
}

void Image::follow_jumps() {
    std::map<int, Address> jumps;
    for (const auto& [tid, waiter] : waiters_)
        if (is_jump(waiter.wanted) && !waiter.is_planned) jumps[tid] = waiter.wanted;
    for (const auto& [tid, target] : refused_ ? std::map<int, Address>() : jumps) {
        // Editing the plan would copy it for a forked child, so avoid that if the probes are already there.
        if (plan().has_probes_for(word_reader(), target))
            unplanned_targets_.push_back(target);
        else
            probes_.edit([&, to = target](Probes& probes) { probes.plan.follow(word_reader(), to); });
    }
    for (const auto& [tid, target] : jumps)
        if (const auto waiter = waiters_.find(tid); waiter != waiters_.end() && waiter->second.wanted == target)
            waiter->second.is_planned = true;
    if (!needs_pause() && !plan().points().has_forgotten_targets()) return;

    bool has_forgotten = false;
    probes_.edit([&](Probes& probes) {
        has_forgotten = probes.plan.points().take_forgotten();
        for (const Address target : std::exchange(unplanned_targets_, {}))
            if (!probes.plan.follow(word_reader(), target)) has_forgotten = true;
    });
    if (has_forgotten && is_active() && threads_.data_memory())
        targets_.clear(threads_.process(), *threads_.data_memory());
}

void Image::answer_planned_waiters() {
    if (!is_active()) return;
    if (refused_) return release_waiters(false);
    Rendezvous::Waiters ready;
    for (const auto& [tid, waiter] : waiters_) {
        const bool must_wait = is_jump(waiter.wanted) ? plan().points().has_urgent_changes() || targets_.wants_to_grow()
                                                      : plan().changed();
        if (!waiter.is_planned || must_wait || outdated_) continue;
        ready[tid] = waiter.wanted;
        if (waiter.wanted == WANT_LIBRARIES) loading_ = false;
    }
    answer(ready, true);
}

void Image::release_waiters(bool only_jumps) {
    Rendezvous::Waiters released;
    for (const auto& [tid, waiter] : waiters_)
        if (is_jump(waiter.wanted) || !only_jumps) released[tid] = waiter.wanted;
    answer(released, false);
}

void Image::answer(const Rendezvous::Waiters& waiters, bool probes_are_in) {
    try {
        for (const auto& [tid, wanted] : waiters) {
            if (!is_jump(wanted) || refused_) continue;
            const bool is_followed = probes_are_in && (plan().points().follows(wanted) ||
                                                       std::ranges::count(unplanned_targets_, wanted) > 0);
            targets_.add(threads_.process(), *threads_.data_memory(), wanted, is_followed);
            if (!probes_are_in) has_unfollowed_ = true;
        }
    } catch (const Error& error) {
        refuse(error.what());
    }
    rendezvous_.answer(waiters);
    for (const auto& [tid, wanted] : waiters) waiters_.erase(tid);
}

void Image::make_up_for_missed_wait(ProbedThread& probed) {
    threads_.slot(probed).set(SLOT_GAVE_UP, false);
    if (refused_ || leaving_) return;
    // The thread may have added a seccomp filter unseen, so waits must make no more system calls.
    rendezvous_.set_mode(Rendezvous::Mode::spinning);
    outdate();
    marks_ |= partial;
    services_.sink.notice(fmt::format("{} has gone on without its new probes, as pleatd was too slow to put them in",
                                      process_name(probed.thread->process->pid)));
}

} // namespace pleat
