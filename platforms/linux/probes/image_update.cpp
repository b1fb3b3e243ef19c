#include "common/error.hpp"
#include "platforms/linux/probes/clean_up.hpp"
#include "platforms/linux/probes/image.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <fcntl.h>

namespace pleat {
namespace {

/// The threads that have stopped wait this long for the others: briefly at first, and longer if that is not enough.
constexpr Nanos least_patience = 3 * millisecond, most_patience = 200 * millisecond;
constexpr Nanos shortest_retry_interval = millisecond, longest_retry_interval = 20 * millisecond;
/// Threads wait this long for their probes before they go on without them.
constexpr Nanos time_until_late = 500 * millisecond;

std::string slot_register_taken() {
    return fmt::format("it uses the {} register, which probes need", arch::slot_register_name);
}

bool hides_mappings(const Process& process) {
    const Descriptor maps(open(fmt::format("/proc/{}/maps", process.any_thread()).c_str(), O_RDONLY | O_CLOEXEC));
    return !maps && errno == EACCES;
}

} // namespace

void Image::outdate() {
    outdated_ = true;
    is_late_ = false;
}

bool Image::is_behind() const { return is_active() && (outdated_ || !waiters_.empty() || needs_pause()); }

bool Image::needs_pause() const {
    return !refused_ && (plan().changed() || targets_.wants_to_grow() || patcher().has_code_to_free());
}

bool Image::begin_update() {
    if (is_updating_ || !is_behind()) return false;
    is_updating_ = true;
    return true;
}

void Image::update() {
    probes_.await_edit();
    while (is_behind()) {
        bool has_paused = false;
        try {
            if (outdated_) replan();
            follow_jumps();
            if (!outdated_ && is_active() && needs_pause()) {
                has_paused = remove_old_probes() && pause();
                if (!has_paused) wait_to_try_again();
            }
        } catch (const Error& error) {
            refuse(error.what());
        }
        answer_planned_waiters();
        if (has_paused && is_behind() && !all_threads_wait()) sleep_for(time_between_pauses);
        if (is_behind()) yield_if_due();
        if (!is_behind()) finish_update();
        if (is_behind()) serve_threads();
    }
    hold_ = nullptr;
    is_updating_ = false;
}

/// Does all the planning that does not need the program to be stopped.
void Image::replan() {
    outdated_ = false;
    Process& process = *members_.front();
    if (!services_.tracer.refresh_modules(process) && !refused_ && hides_mappings(process))
        refuse("it has forbidden tracing, which hides the libraries that it loads; run pleat as root");
    const auto has_mapped_code = [](const auto& entry) { return entry.second.wanted == WANT_MAPPED_CODE; };
    if (std::ranges::none_of(waiters_, has_mapped_code)) note_losses(patcher().bypassed(process.space));
    for (auto& [tid, waiter] : waiters_) waiter.is_planned = waiter.wanted <= WANT_LAST;
    std::vector<Request> requests;
    for (const auto& [id, request] : services_.requests)
        if (services_.sink.tasks().covers(request.focus, process.task)) requests.push_back(request);
    const AddressSpace space = process.space;

    planning_since_ = now();
    probes_.edit([&](Probes& probes) {
        if (watches_clones_) probes.plan.points().watch_untraced_clones();
        if (lacks_time_stamps_)
            probes.plan.give_up_timers("its process has turned off the time-stamp counter, as strict seccomp does");
        probes.plan.update(requests, space, probes.patcher);
        for (const auto& [module, code] : std::exchange(at_calls_, {})) probes.plan.run_at_calls(*module, code);
        for (const FunctionInstance instance : std::exchange(lost_, {})) probes.plan.redo(instance);
        if (refused_) return;
        probes.plan.points().analyse_changes();
        if (has_run_ && waiters_.empty()) probes.plan.points().analyse_destinations(word_reader());
    });
    for (const LoadedModule& loaded : space.modules())
        if (loaded.executable && needs_pause() &&
            services_.selection.code_map(loaded)->landmarks().uses_slot_register())
            refuse(slot_register_taken());
    planning_since_ = 0;
    if (!is_active() || !needs_pause() || threads_.data_memory()) return;
    if (const char* const reason = RemoteSyscalls::refusal(members_.front()->threads.begin()->second)) refuse(reason);
}

/// Removes the probes that a killed daemon has left. If its slots cannot be unmapped, the threads just get new ones.
bool Image::remove_old_probes() {
    if (threads_.data_memory() || !has_run_ || inherits_slots_ || DataMemory::find_all(*members_.front()).empty())
        return true;
    inherits_slots_ = !clean_up(services_.tracer, members());
    return is_active();
}

bool Image::all_threads_wait() const { return hold_ || waiters_.size() == threads_.size(); }

bool Image::pause() {
    probes_.make_own();
    if (!is_active()) return true;
    const auto is_held = [](const auto& entry) { return entry.second.hold != nullptr; };
    const bool maps_hold = all_threads_wait() && std::ranges::all_of(waiters_, is_held);
    const Nanos patience = unstopped_since_ == 0 ? least_patience : now() - unstopped_since_;
    std::set<arch::Cell> new_timers; // freed after the pause
    {
        AllStop all_stop(services_.tracer, members(), std::clamp(patience, least_patience, most_patience));
        if (!all_stop) return false;
        unstopped_since_ = 0;
        if (!maps_hold) all_stop.refresh_mappings();
        if (!plan().points().has_modules_of(all_stop.process().space)) outdate();
        if (!plan().points().can_change(all_stop.process().space)) return true;
        probes_.edit([&](Probes& probes) {
            install(all_stop, probes);
            if (!probes.plan.changed()) new_timers = complete(all_stop, probes.plan);
        });
    }
    clear_gradually(new_timers);
    if (is_active() && !plan().changed() && patcher().settled() && !plan().accumulators().abandoned().empty())
        probes_.edit([](Probes& probes) { probes.plan.accumulators().recycle(); });
    return true;
}

void Image::install(AllStop& all_stop, Probes& probes) {
    auto& [plan, patcher] = probes;
    const bool first_time = !threads_.data_memory();
    const auto uses_slot_register = [&](const Thread* thread) { return all_stop.slot_pointer(*thread) != 0; };
    if (first_time && !inherits_slots_ && std::ranges::any_of(all_stop.threads(), uses_slot_register))
        fail("{}", slot_register_taken());
    routines_ = patcher.routines(all_stop);
    threads_.fit(all_stop, plan.accumulators().extent(), services_.loop, services_.on_wake);
    if (first_time) targets_.write_all(all_stop.process(), *threads_.data_memory());
    if (targets_.wants_to_grow()) targets_.grow(all_stop.remote(), all_stop.process(), *threads_.data_memory());
    plan.inject_mpi_code(all_stop);
    do {
        std::vector<Patcher::Failure> failures;
        patcher.apply(all_stop, plan.take_changes(routines_), failures);
        plan.give_up(failures);
    } while (plan.changed() && !all_stop.is_overdue());
    all_stop.end_remote_syscalls();
    choose_wait_mode(all_stop, first_time);
}

/// Finishes an update, in the same pause as its last change. Returns the new timers.
std::set<arch::Cell> Image::complete(AllStop& all_stop, Plan& plan) {
    threads_.clear(plan.accumulators().abandoned());
    std::set<arch::Cell> timers = plan.accumulators().take_new_timers();
    if (has_run_ && !timers.empty()) start_running_timers(all_stop, timers);
    if (!has_run_) loading_ = plan.points().watches_separate_loader();
    has_run_ = true;
    return timers;
}

/// A call that is under way when its timer goes in counts from now on.
void Image::start_running_timers(AllStop& all_stop, const std::set<arch::Cell>& timers) {
    Process& process = all_stop.process();
    for (const auto& [tid, probed] : threads_.all()) {
        const auto registers = get_registers(tid);
        if (!registers || probed.slot == 0) continue;
        const Unwinder::Trace trace = services_.unwinder.unwind(process, KnownRegisters(*registers));
        for (std::size_t frame = trace.frame_ends.size(); frame-- > 0;) {
            const LoadedModule* const loaded = process.space.module_at(trace.positions[frame]);
            const Address return_address_at = trace.frame_ends[frame] - arch::pushed_by_call;
            const auto return_address = loaded ? process.read_word(return_address_at) : std::nullopt;
            if (!return_address) continue;
            for (const arch::Cell timer : plan().timers_at(*loaded, trace.positions[frame]))
                if (timers.contains(timer))
                    SlotReader::start_timer(threads_.slot(probed), timer, return_address_at, *return_address);
        }
    }
}

/// A thread may be kept in the kernel for any time. The others then go on, and what they would miss is marked.
void Image::wait_to_try_again() {
    if (!is_active()) return;
    if (unstopped_since_ == 0) unstopped_since_ = now();
    const Nanos waited = now() - unstopped_since_;
    if (waited > time_until_late) {
        if (!is_late_) mark_partial(plan().accumulators_without_probes());
        is_late_ = true;
        release_waiters(false);
    }
    sleep_for(std::clamp(waited / 4, shortest_retry_interval, longest_retry_interval));
}

void Image::finish_update() {
    is_late_ = false;
    unstopped_since_ = 0;
    hold_ = nullptr;
    if (!is_active()) return;
    if (has_unfollowed_ && threads_.data_memory()) targets_.clear(threads_.process(), *threads_.data_memory());
    has_unfollowed_ = false;
    choose_resume_modes();
    if (plan().has_notices())
        probes_.edit([&](Probes& probes) {
            for (const std::string& notice : probes.plan.take_notices()) services_.sink.notice(notice);
        });
    // Open the series now, while we may yield. At the process's end we could not.
    if (probes_->is_large()) open_all_series();
}

} // namespace pleat
