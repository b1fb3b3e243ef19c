#include "platforms/linux/sampling/watched_thread.hpp"

#include "platforms/linux/probes/slab.hpp"

#include <sched.h>

namespace pleat {
namespace {

constexpr Nanos queued_reserve = 20 * millisecond;
constexpr Nanos blocked_reserve = 40 * millisecond;
/// From our taking a processor to the start of a round.
constexpr Nanos time_to_wake = 50 * microsecond;
/// A sample says nothing of what a thread does after a rest and longer after it than this.
constexpr Nanos longest_guess = second;
constexpr Nanos time_to_rest = 30 * millisecond;
/// A thread that so many looks in a row find running is worth the kernel's samples.
constexpr int busy_looks = 3;
/// The kernel sets a timer for its samples at each switch, so with shorter turns stops are cheaper.
constexpr Nanos shortest_mean_turn = millisecond;
/// About a hundred times what a frame takes to unwind, so that deep stacks are sampled more seldom.
constexpr Nanos pause_for_frame = 3 * microsecond;
constexpr std::size_t most_sharing_samples = 16;
constexpr std::size_t frames_sent = 512;

/// Such a thread, like those that MPI starts, polls for events that nobody in the program is waiting for.
bool belongs_to_library(const Thread& thread, std::span<const Address> positions) {
    return thread.tid != thread.process->pid && std::ranges::all_of(positions, [&](Address position) {
               const LoadedModule* const loaded = thread.process->space.module_at(position);
               return loaded && !loaded->executable;
           });
}

Activity activity_in(const BlockedCall& call, const Thread& thread, std::span<const Address> positions) {
    const Process& process = *thread.process;
    if (call.polls()) {
        const LoadedModule* const program = process.space.executable();
        if (belongs_to_library(thread, positions) || (program && waits_for_children(program->module->name())))
            return Activity::idle;
    }
    if (call.activity() == Activity::sync_wait && Slab::is_owner_word(process, call.first_argument))
        return Activity::idle;
    // With no other thread, it can only be waiting for us to read its memory.
    return call.changes_memory_map() && process.threads.size() == 1 ? Activity::idle : call.activity();
}

} // namespace

WatchedThread::WatchedThread(Thread& thread, SamplingTools& tools)
    : thread_(thread), tools_(tools), schedstat_file_(thread.process->pid, thread.tid, "schedstat"),
      stat_file_(thread.process->pid, thread.tid, "stat"), syscall_file_(thread.process->pid, thread.tid, "syscall"),
      python_(*thread.process, tools.profile, tools.sink), processor_time_(0), blocked_time_(blocked_reserve),
      queued_time_(queued_reserve) {
    const bool is_new = !thread.process->attached && thread.tid != thread.process->pid;
    if (!is_new) counts_at_look_ = counts_ = read_counts();
    sampled_at_ = looked_at_ = counted_at_ = now();
}

void WatchedThread::count_time(Nanos time, const SchedulerCounts& counts) {
    const SchedulerCounts earlier = std::exchange(counts_, counts);
    const Nanos used = counts.cpu_time - earlier.cpu_time;
    const Nanos queued = counts.queued_time - earlier.queued_time;
    tools_.processor_time += used;
    processor_time_.count(used);
    queued_time_.count(queued);
    blocked_time_.count(time - std::exchange(counted_at_, time) - used - queued);
    clock_samples_.expect(used);
}

WatchedThread::Finding WatchedThread::look(Nanos time) {
    name_stop_sample();
    if (time < next_look_) return Finding::unchanged;
    const SchedulerCounts counts = read_counts(), earlier = std::exchange(counts_at_look_, counts);
    const bool has_run = counts.cpu_time != earlier.cpu_time || counts.switches != earlier.switches;
    if (!has_run && blocked_in_) {
        stay_blocked(time, counts);
        return Finding::unchanged;
    }

    if (rested_time_ > 0) credit(*blocked_in_, std::exchange(rested_time_, 0));
    parking_.note_run();
    blocked_in_.reset();
    count_time(time, counts);
    const Nanos weight = time - std::exchange(looked_at_, time);
    const TaskStatus status = parse_stat(stat_file_.read()).value_or(TaskStatus{});
    const bool running = status.state == 'R', sampled_by_kernel = clock_samples_.active();
    running_looks_ = running ? running_looks_ + 1 : 0;
    pace_ = running ? Pace::running : Pace::waking;
    if (status.state == 'S' || status.state == 'D') look_at_blocked(weight);

    const bool restless = counts.switches - earlier.switches > 1 + weight / shortest_mean_turn;
    review_clock_samples(restless || stack_is_deep_ || python_.present()); // Python's frames are not in the copy
    if (running && has_run && !sampled_by_kernel) {
        stop_ = {.weight = weight, .shared_our_processor = status.processor == sched_getcpu()};
        return Finding::needs_stop;
    }
    if (running_looks_ > 1) queued_time_.sample(last_sample_, weight);
    return Finding::seen;
}

void WatchedThread::stay_blocked(Nanos time, const SchedulerCounts& counts) {
    if (pace_ == Pace::resting) {
        rest_until(time);
    } else {
        count_time(time, counts);
        blocked_time_.sample(*blocked_in_, time - std::exchange(looked_at_, time));
        if (time - blocked_at_ < time_to_rest) return;
        pace_ = Pace::resting;
        share_outside_calls(stop_.weight);
        sampled_since_rest_ = false;
        clock_samples_.stop();
        stat_file_.rest();
        syscall_file_.rest();
    }
    if (thread_.tid != thread_.process->pid) parking_.note_wait(*blocked_in_, time - blocked_at_);
}

void WatchedThread::rest_until(Nanos time) {
    rested_time_ += time - counted_at_;
    counted_at_ = looked_at_ = time;
}

void WatchedThread::look_at_blocked(Nanos weight) {
    const std::string_view line = syscall_file_.read();
    if (line.empty() && (errno == EACCES || errno == EPERM)) {
        for (const MetricId metric : {metric::sync_wait, metric::io_wait})
            tools_.sink.add(metric, {thread_.task}, 0, partial);
        tools_.sink.notice("a process has made itself undumpable, so only root can see its waits, callers and I/O");
    }
    const auto call = BlockedCall::parse(line);
    if (!call) return;
    blocked_at_ = looked_at_;
    const auto trace = unwind({call->pc, call->sp});
    blocked_in_ = tools_.profile.name(*thread_.process, trace.positions, activity_in(*call, thread_, trace.positions));
    python_.read(trace, call->sp);
    python_.add_to(*blocked_in_);
    parking_.note_entry(*blocked_in_);
    if (parking_.waits_since_attach(*blocked_in_, call->first_argument)) blocked_in_->activity = Activity::idle;
    blocked_time_.sample(*blocked_in_, weight);
}

void WatchedThread::review_clock_samples(bool needs_stops) {
    if (clock_samples_.active()) {
        if (needs_stops || clock_samples_.fall_short()) clock_samples_.give_up();
    } else if (!needs_stops && running_looks_ >= busy_looks && clock_samples_.start(thread_.tid)) {
        share_outside_calls(ClockSamples::period);
        // The first event on a host takes the kernel a while, for which no samples are due.
        const Nanos earlier = counts_.cpu_time;
        count_time(now(), read_counts());
        clock_samples_.excuse(counts_.cpu_time - earlier);
    }
}

Unwinder::Trace WatchedThread::unwind(const KnownRegisters& registers, std::span<const std::uint64_t> copy) {
    Unwinder::Trace trace = tools_.unwinder.unwind(*thread_.process, registers, copy);
    const std::vector<Address>& ends = trace.frame_ends;
    stack_is_deep_ = !ends.empty() && ends.back() > ends.front() + ClockSamples::stack_bytes;
    next_look_ = looked_at_ + std::ssize(trace.positions) * pause_for_frame;
    return trace;
}

/// The kernel calls a thread running also while it waits for a processor. Threads mostly do that in the system calls
/// where they are woken or wake others, so such samples would give those places time that was spent elsewhere.
void WatchedThread::sample_stopped(const Registers& registers) {
    const BlockedCall call{static_cast<long>(registers.orig_rax)};
    const SchedulerCounts counts = read_counts();
    const bool displaced_by_us =
        stop_.shared_our_processor && tools_.round_was_prompt && !call.invites_switch() &&
        counts.queued_time - counts_at_look_.queued_time <= now() - tools_.round_start + time_to_wake;
    stop_.was_running = counts.switches == counts_at_look_.switches || displaced_by_us;
    stop_.in_call = call.number >= 0;
    auto trace = unwind(KnownRegisters(registers));
    python_.read(trace, registers.rsp);
    stop_.positions = std::move(trace.positions);
}

void WatchedThread::name_stop_sample() {
    if (stop_.positions.empty()) return;
    Stack stack = tools_.profile.name(*thread_.process, std::exchange(stop_.positions, {}), Activity::computing);
    python_.add_to(stack);
    queued_time_.sample(stack, stop_.weight);
    if (stop_.in_call) {
        if (stop_.was_running) take(stack, stop_.weight);
        return;
    }
    // Outside calls it loses the processor at random. So those samples tell where such time goes, though not how much
    // of it there is, and they share the weight of the next one that does.
    outside_calls_.push_back(std::move(stack));
    if (stop_.was_running || outside_calls_.size() == most_sharing_samples) share_outside_calls(stop_.weight);
}

void WatchedThread::share_outside_calls(Nanos weight) {
    const std::vector<Stack> stacks = std::exchange(outside_calls_, {});
    for (const Stack& stack : stacks) take(stack, weight / std::ssize(stacks));
}

void WatchedThread::drain() {
    clock_samples_.drain([this](const KnownRegisters& registers, std::span<const std::uint64_t> copy) {
        const auto trace = unwind(registers, copy);
        take(tools_.profile.name(*thread_.process, trace.positions, Activity::computing), ClockSamples::period);
        return !trace.outran_copy;
    });
    // The next look may be far off.
    if (stack_is_deep_ && clock_samples_.active()) clock_samples_.give_up();
}

void WatchedThread::take(const Stack& stack, Nanos weight) {
    last_sample_ = stack;
    if (!first_sample_) first_sample_ = stack;
    sampled_at_ = looked_at_;
    sampled_since_rest_ = true;
    parking_.note_entry(stack);
    parking_.note_work();
    processor_time_.sample(stack, weight);
}

void WatchedThread::report(Nanos time, Nanos patience) {
    name_stop_sample();
    drain();
    if (pace_ != Pace::resting) count_time(time, read_counts());
    settle_ledgers(time);
    if (!awaits_sample(time)) settle_unsampled(time, last_sample_);
    if (pace_ == Pace::resting) { // until a look says otherwise
        rest_until(time);
        credit(*blocked_in_, std::exchange(rested_time_, 0));
    }
    if (held_time_ >= patience) send_held_stack();
}

void WatchedThread::settle_ledgers(Nanos time) {
    for (Ledger* const ledger : {&processor_time_, &blocked_time_})
        for (const auto& [stack, share] : ledger->settle()) credit(stack, share);
    // One that spins is waiting also while others have the processor.
    for (const auto& [stack, share] : queued_time_.settle())
        if (stack.activity == Activity::sync_spin) credit({Activity::sync_wait, stack.frames}, share);
    queued_time_.write_off_excess();
    // Being stopped, or robbed by a hypervisor, looks like being blocked.
    if (pace_ == Pace::running || (!blocked_in_ && looked_at_ > time - blocked_reserve))
        blocked_time_.write_off_excess();
}

bool WatchedThread::may_guess(Nanos time) const { return sampled_since_rest_ || time - sampled_at_ < longest_guess; }

bool WatchedThread::awaits_sample(Nanos time) const {
    return pace_ == Pace::resting ? !first_sample_ && may_guess(time) : !sampled_since_rest_;
}

void WatchedThread::settle_unsampled(Nanos time, const Stack& guess) {
    const Nanos owed = processor_time_.owed();
    if (owed <= 0) return;
    if (outside_calls_.empty()) processor_time_.sample(may_guess(time) ? guess : tools_.profile.unsampled(), owed);
    share_outside_calls(owed);
    for (const auto& [stack, share] : processor_time_.settle()) credit(stack, share);
}

void WatchedThread::finish(Nanos time, const Stack& likely) {
    count_time(time, read_counts());
    if (blocked_in_) blocked_time_.sample(*blocked_in_, time - std::exchange(looked_at_, time));
    name_stop_sample();
    drain();
    share_outside_calls(processor_time_.owed());
    settle_ledgers(time);
    if (rested_time_ > 0) credit(*blocked_in_, rested_time_);
    send_held_stack();
    settle_unsampled(time, first_sample_ ? last_sample_ : likely);
}

void WatchedThread::credit(const Stack& stack, Nanos time) {
    Profile& profile = tools_.profile;
    const Activity activity = !stack.on_cpu() && parking_.is_parked_in(stack) ? Activity::idle : stack.activity;
    if (activity == Activity::sync_wait || activity == Activity::sync_spin)
        profile.credit_inclusive(metric::sync_wait, thread_.task, stack.frames, time);
    if (activity == Activity::io_wait) profile.credit_inclusive(metric::io_wait, thread_.task, stack.frames, time);

    if (stack.on_cpu()) {
        profile.credit_own(metric::cpu, thread_.task, stack.frames.front(), time);
        profile.credit_inclusive(metric::cpu_inclusive, thread_.task, stack.frames, time);
        return send_stack(activity, stack.frames, time);
    }
    if (activity != held_stack_.activity || stack.frames != held_stack_.frames) {
        send_held_stack();
        held_stack_ = {activity, stack.frames};
    }
    held_time_ += time;
}

void WatchedThread::send_held_stack() {
    if (held_time_ > 0) send_stack(held_stack_.activity, held_stack_.frames, std::exchange(held_time_, 0));
}

void WatchedThread::send_stack(Activity activity, const std::vector<ProcedureId>& frames, Nanos time) {
    if (frames.size() <= frames_sent) return tools_.sink.stack(thread_.task, activity, frames, time);
    // The middle of a deep recursion says least.
    std::vector<ProcedureId> ends(frames.begin(), frames.begin() + frames_sent / 2);
    ends.insert(ends.end(), frames.end() - frames_sent / 2, frames.end());
    tools_.sink.stack(thread_.task, activity, ends, time);
}

} // namespace pleat
