#include "platforms/linux/sampling/watched_thread.hpp"

#include "platforms/linux/tracing/blocking_calls.hpp"
#include "platforms/linux/tracing/futex_page.hpp"
#include "platforms/linux/tracing/targets.hpp"
#include "platforms/linux/tracing/waits.hpp"
#include "platforms/runtimes/names/launchers.hpp"

#include <fmt/core.h>

namespace pleat {
namespace {

constexpr Nanos queued_reserve = 20 * millisecond;
constexpr Nanos blocked_reserve = 40 * millisecond;
/// A sample says nothing of what a thread does after a rest and longer after it than this.
constexpr Nanos longest_guess = second;
constexpr Nanos time_to_rest = 30 * millisecond;
/// A thread that so many looks in a row find running is worth the kernel's samples.
constexpr int busy_looks = 3;
/// So is one that works in short bursts for so many looks without a rest. Its timer would give too few for a profile.
constexpr int steady_looks = 8;
/// The kernel sets a timer for its samples at each switch, so with shorter turns stops are cheaper.
constexpr Nanos shortest_mean_turn = millisecond;
/// A few short turns do not count, since giving the kernel's samples up lasts for a second or more.
constexpr Nanos tolerated_excess = 10 * shortest_mean_turn;
/// About a hundred times what a frame takes to unwind, so that deep stacks are sampled more seldom.
constexpr Nanos pause_for_frame = 3 * microsecond;
/// A thread that has no timer is stopped once to get one, when it has run so long without samples.
constexpr Nanos time_worth_timer = 5 * millisecond;
/// So is one whose pool has, if so many looks have found it to have run. A brief thread is not worth the stop.
constexpr int looks_worth_timer = 3;
/// While the kernel samples a thread, its timer only stands by.
constexpr Nanos standby_period = 5 * CpuTimers::usual_period;
constexpr int stops_before_standby = 10;
/// A timer that has given no sample for so many periods is not just unlucky.
constexpr int periods_missed = 5;
constexpr Nanos time_to_distrust_timer = 10 * second;
/// A thread with less than one part in this many of a processor can be sampled more often than others.
constexpr int light_load = 4;
constexpr Nanos light_period = 4 * millisecond;
constexpr std::size_t recent_samples = 8;

/// A timer that expires at the first tick that finds the thread running, unless ticks are more frequent than needed.
Nanos light_timer_period() { return std::max(light_period - CpuTimers::kernel_tick(), Nanos{0}) + millisecond; }

/// The time between two such ticks is random, and says nothing of the second. Far more comes of a long system call.
Nanos light_sample_weight(Nanos expired) {
    return std::max({light_period, CpuTimers::kernel_tick(), expired - CpuTimers::kernel_tick()});
}

/// Such a thread, like those that MPI starts, polls for events that nobody in the program is waiting for.
bool belongs_to_library(const Thread& thread, std::span<const Address> positions) {
    return thread.tid != thread.process->pid && std::ranges::all_of(positions, [&](Address position) {
               const LoadedModule* const loaded = thread.process->space.module_at(position);
               return loaded && !loaded->executable;
           });
}

Activity activity_in(const SystemCall& call, const Thread& thread, std::span<const Address> positions) {
    const Process& process = *thread.process;
    switch (wait_kind(call)) {
    case WaitKind::io: return Activity::io_wait;
    case WaitKind::descriptors: {
        const LoadedModule* const program = process.space.executable();
        const bool is_idle =
            belongs_to_library(thread, positions) || (program && waits_for_children(program->module->name()));
        return is_idle ? Activity::idle : Activity::io_wait;
    }
    // A probe waits for us on that word.
    case WaitKind::lock:
        return FutexPage::is_owner_word(process, call.arguments[0]) ? Activity::idle : Activity::sync_wait;
    // With no other thread, it can only be waiting for us to read its memory.
    case WaitKind::memory_map: return process.threads.size() == 1 ? Activity::idle : Activity::sync_wait;
    default: return Activity::idle;
    }
}

} // namespace

WatchedThread::WatchedThread(Thread& thread, SamplingTools& tools)
    : thread_(thread), tools_(tools), schedstat_file_(thread.process->pid, thread.tid, "schedstat"),
      stat_file_(thread.process->pid, thread.tid, "stat"), syscall_file_(thread.process->pid, thread.tid, "syscall"),
      runtimes_(tools.runtimes_of(*thread.process)), processor_time_(0), blocked_time_(blocked_reserve),
      queued_time_(queued_reserve) {
    const Process& process = *thread.process;
    const bool is_new = process.found_late || (!process.attached && thread.tid != process.pid && !thread.found_late);
    if (!is_new) counts_ = read_counts();
    counts_at_look_ = counts_;
    counted_at_ = now();
    looked_at_ = counted_at_;
    sampled_at_ = counted_at_;
    settled_at_ = counted_at_;
}

void WatchedThread::count_time(Nanos time, const SchedulerCounts& counts) {
    const SchedulerCounts earlier = std::exchange(counts_, counts);
    const Nanos used = counts.cpu_time - earlier.cpu_time;
    const Nanos queued = counts.queued_time - earlier.queued_time;
    tools_.processor_time += used;
    processor_time_.count(used);
    queued_time_.count(queued);
    blocked_time_.count(time - counted_at_ - used - queued);
    counted_at_ = time;
    clock_samples_.expect(used);
    const bool is_covered = clock_samples_.active() || tools_.timers.period(thread_) != 0;
    since_sample_.cpu_time += used;
    since_sample_.switches += counts.switches - earlier.switches;
    uncovered_time_ = is_covered ? 0 : uncovered_time_ + used;
    if (pool_) pool_->count(used, is_covered);
}

WatchedThread::Finding WatchedThread::look(Nanos time) {
    name_stop_sample();
    if (time < next_look_) return Finding::unchanged;
    const SchedulerCounts counts = read_counts();
    const SchedulerCounts earlier = std::exchange(counts_at_look_, counts);
    const bool has_run = counts.cpu_time != earlier.cpu_time || counts.switches != earlier.switches;
    if (!has_run && blocked_in_) {
        stay_blocked(time, counts);
        return Finding::unchanged;
    }

    if (rested_time_ > 0) credit_rested_time();
    parking_.note_run();
    blocked_in_.reset();
    count_time(time, counts);
    const Nanos weight = time - looked_at_;
    looked_at_ = time;
    const TaskStatus status = parse_stat(stat_file_.read()).value_or(TaskStatus{});
    const bool running = status.state == 'R';
    running_looks_ = running ? running_looks_ + 1 : 0;
    active_looks_ = std::min(active_looks_ + 1, steady_looks);
    looks_after_runs_ = std::min(looks_after_runs_ + 1, looks_worth_timer);
    pace_ = running ? Pace::running : Pace::waking;
    if (status.state == 'S' || status.state == 'D') look_at_blocked(time, weight);

    may_have_waited_before_ = false;
    tools_.timers.note_time(thread_, counts.cpu_time - earlier.cpu_time);
    const Nanos excess = static_cast<Nanos>(counts.switches - earlier.switches) * shortest_mean_turn - weight;
    switching_excess_ = std::clamp<Nanos>(switching_excess_ + excess, 0, 2 * tolerated_excess);
    note_load(counts.cpu_time - earlier.cpu_time, static_cast<Nanos>(counts.switches - earlier.switches), weight);
    if (timer_misses()) {
        recent_.clear();
        if (time > timer_distrusted_until_) clock_samples_.allow_retry();
        timer_distrusted_until_ = time + time_to_distrust_timer;
    }
    const bool restless = switching_excess_ > tolerated_excess && time > timer_distrusted_until_;
    choose_sampling(restless || stack_is_deep_ || runtimes_.needs_stops());
    if (running && first_sample_) queued_time_.sample(last_sample_.stack, weight);
    return Finding::seen;
}

void WatchedThread::note_load(Nanos used, Nanos turns, Nanos elapsed) {
    const bool is_light = tools_.has_spare_events && used * light_load < elapsed && used < turns * shortest_mean_turn;
    light_looks_ = std::clamp(light_looks_ + (is_light ? 1 : -1), 0, steady_looks);
    if (light_looks_ == 0 || light_looks_ == steady_looks) is_light_ = light_looks_ > 0;
}

void WatchedThread::stay_blocked(Nanos time, const SchedulerCounts& counts) {
    if (pace_ == Pace::resting) {
        rest_until(time);
    } else {
        count_time(time, counts);
        blocked_time_.sample(*blocked_in_, time - looked_at_);
        looked_at_ = time;
        if (time - blocked_at_ < time_to_rest) return;
        pace_ = Pace::resting;
        active_looks_ = 0;
        light_looks_ = 0;
        is_light_ = false;
        sampled_since_rest_ = false;
        clock_samples_.stop();
        stat_file_.rest();
        syscall_file_.rest();
    }
    if (thread_.tid != thread_.process->pid) parking_.note_wait(*blocked_in_, time - blocked_at_);
}

void WatchedThread::rest_until(Nanos time) {
    rested_time_ += time - counted_at_;
    counted_at_ = time;
    looked_at_ = time;
}

void WatchedThread::credit_rested_time() {
    credit(*blocked_in_, {rested_time_});
    rested_time_ = 0;
}

void WatchedThread::look_at_blocked(Nanos time, Nanos weight) {
    const std::string_view line = syscall_file_.read();
    if (line.empty() && (errno == EACCES || errno == EPERM)) {
        for (const MetricId metric : {metric::sync_wait, metric::io_wait})
            tools_.sink.add(metric, {thread_.task}, 0, partial);
        tools_.sink.notice("a process has made itself undumpable, so only root can see its waits, callers and I/O");
    }
    const auto blocked = BlockedThread::parse(line);
    if (!blocked) return;
    const SystemCall& call = blocked->call;
    blocked_at_ = looked_at_;
    // A signal that it ignores may interrupt the call at any time, and then the rest of its timeout is needed.
    if (thread_.traced) note_wait(thread_, call, may_have_waited_before_ ? 0 : time - weight);
    const RawFrames raw = unwind({blocked->pc, blocked->sp}).first;
    const AddressSpace& space = thread_.process->space;
    if (!Profile::can_name(space, raw.positions) || !runtimes_.is_ready()) return; // a later look will
    blocked_in_ = tools_.profile.name(space, raw, activity_in(call, thread_, raw.positions));
    pool_ = tools_.pools.of(thread_.process->task, *blocked_in_);
    parking_.note_entry(*blocked_in_);
    if (parking_.waits_since_attach(*blocked_in_, call.arguments[0])) blocked_in_->activity = Activity::idle;
    blocked_time_.sample(*blocked_in_, weight);
}

bool WatchedThread::can_have_timer() const {
    return tools_.timers.period(thread_) != 0 || (thread_.traced && !tools_.timers.refusal(thread_));
}

bool WatchedThread::timer_misses() const {
    const Nanos period = tools_.timers.period(thread_);
    if (period == 0 || clock_samples_.active()) return false;
    // In a long system call the sample is only late.
    const bool has_short_turns =
        since_sample_.cpu_time < static_cast<Nanos>(since_sample_.switches) * CpuTimers::kernel_tick();
    return has_short_turns && since_sample_.cpu_time > periods_missed * std::max(period, CpuTimers::usual_period);
}

void WatchedThread::choose_sampling(bool needs_stops) {
    if (!ClockSamples::are_ready()) return;
    const bool has_timer = tools_.timers.period(thread_) != 0;
    const bool is_busy = running_looks_ >= (has_timer ? busy_looks : 1);
    const bool is_steady = active_looks_ == steady_looks && tools_.has_spare_events;
    if (clock_samples_.active()) {
        if (can_have_timer() && (needs_stops || clock_samples_.fall_short()))
            clock_samples_.give_up();
        else if (clock_samples_.fall_short())
            processor_time_.sample(tools_.profile.unsampled(), clock_samples_.take_shortfall());
    } else if (!can_have_timer() || (!needs_stops && (is_busy || is_steady))) {
        start_clock_samples();
    }
    const bool is_pool_worth_it =
        looks_after_runs_ == looks_worth_timer && pool_ && pool_->uncovered_time() >= time_worth_timer;
    if (clock_samples_.active() || has_timer || (uncovered_time_ < time_worth_timer && !is_pool_worth_it)) return;
    if (thread_.traced) tools_.timers.set_period(thread_, tools_.timer_period);
    if (const char* const refusal = tools_.timers.refusal(thread_); refusal && !told_unsampled_) {
        tools_.sink.notice(fmt::format("{} is not sampled while it runs: it has no perf event, and {}",
                                       process_name(thread_.process->pid), refusal));
        told_unsampled_ = true;
    }
}

void WatchedThread::start_clock_samples() {
    if (!clock_samples_.start(thread_.tid)) return;
    needless_stops_ = 0;
    // The first event on a host takes the kernel a while, for which no samples are due.
    const Nanos earlier = counts_.cpu_time;
    count_time(now(), read_counts());
    clock_samples_.excuse(counts_.cpu_time - earlier);
}

/// For a thread that its timer has stopped, which makes a change cheap and safe.
void WatchedThread::review_timer_period() {
    const bool stands_by = clock_samples_.active() && ++needless_stops_ >= stops_before_standby;
    const Nanos wanted = std::max({is_light_ && !clock_samples_.active() ? light_timer_period() : tools_.timer_period,
                                   static_cast<Nanos>(depth_) * pause_for_frame, stands_by ? standby_period : 0});
    const Nanos period = tools_.timers.period(thread_);
    if (wanted > 2 * period || (2 * wanted < period && (stands_by || !clock_samples_.active())))
        tools_.timers.set_period(thread_, wanted);
}

std::pair<RawFrames, bool> WatchedThread::unwind(KnownRegisters registers, std::span<const std::uint64_t> copy) {
    Unwinder::Trace trace = tools_.unwinder.unwind(*thread_.process, registers, copy, &runtimes_);
    const std::vector<Address>& ends = trace.frame_ends;
    stack_is_deep_ = !ends.empty() && ends.back() > ends.front() + ClockSamples::stack_bytes;
    depth_ = trace.positions.size();
    next_look_ = looked_at_ + std::ssize(trace.positions) * pause_for_frame;
    std::vector<RuntimeFrame> calls = runtimes_.read(thread_, trace, {*registers[dwarf_register::stack_pointer], copy});
    return {{std::move(trace.positions), std::move(calls), trace.complete, thread_.process->pid,
             runtimes_.purpose_of_wait()},
            !trace.outran_copy};
}

void WatchedThread::sample_stopped(const Registers& registers, int expirations) {
    if (!clock_samples_.active()) {
        name_stop_sample();
        stop_ = {expirations * tools_.timers.period(thread_), unwind(KnownRegisters(registers)).first};
    }
    review_timer_period();
}

void WatchedThread::name_stop_sample() {
    if (stop_.frames.positions.empty()) return;
    const RawFrames raw = std::exchange(stop_.frames, {});
    take(tools_.profile.name_if_quick(thread_.process->space, raw), stop_.weight);
}

void WatchedThread::drain() {
    clock_samples_.drain([this](const KnownRegisters& registers, std::span<const std::uint64_t> copy) {
        const auto [raw, is_within_copy] = unwind(registers, copy);
        take(tools_.profile.name_if_quick(thread_.process->space, raw), ClockSamples::period);
        short_copies_ = is_within_copy ? 0 : short_copies_ + 1;
        return is_within_copy;
    });
    // The next look may be far off.
    if (!(stack_is_deep_ || short_copies_ > 1) || !clock_samples_.active() || !can_have_timer()) return;
    clock_samples_.give_up();
    short_copies_ = 0;
}

void WatchedThread::take(const Stack& stack, Nanos weight) {
    last_sample_ = {stack, static_cast<double>(weight)};
    if (!first_sample_) first_sample_ = stack;
    sampled_at_ = looked_at_;
    since_sample_ = {};
    sampled_since_rest_ = true;
    sampled_in_tick_ = true;
    if (pool_) pool_->note_sample();
    parking_.note_entry(stack);
    parking_.note_work();
    if (is_light_) return recent_.push_back({stack, light_sample_weight(weight)});
    processor_time_.sample(stack, weight);
    for (const RecentSample& recent : std::exchange(recent_, {}))
        if (recent.credited == 0) processor_time_.sample(recent.stack, recent.weight);
}

void WatchedThread::report(Nanos time, Nanos patience) {
    name_stop_sample();
    drain();
    if (pace_ != Pace::resting) count_time(time, read_counts());
    const Nanos used = processor_time_.owed();
    settle_shares(time);
    if (pool_ && sampled_in_tick_ && used < CpuTimers::usual_period)
        pool_->share({last_sample_.stack, static_cast<double>(used)});
    sampled_in_tick_ = false;
    if (pace_ != Pace::running) settle_by_pool();
    if (!awaits_sample(time)) settle_unsampled(time, last_sample_);
    if (processor_time_.owed() <= 0) settled_at_ = time;
    reported_at_ = time;
    if (pace_ == Pace::resting) { // until a look says otherwise
        rest_until(time);
        credit_rested_time();
    }
    if (held_time_.time >= patience) send_held_stack();
}

void WatchedThread::share_among_recent() {
    Nanos weights = 0;
    for (const RecentSample& recent : recent_) weights += recent.weight;
    for (RecentSample& recent : recent_) {
        const Nanos owed = processor_time_.owed();
        if (owed <= 0) break;
        const double share = static_cast<double>(owed) * (to_seconds(recent.weight) / to_seconds(weights));
        weights -= recent.weight;
        processor_time_.count(-static_cast<Nanos>(share));
        credit(recent.stack, {static_cast<Nanos>(share), share * (share + 2 * recent.credited)});
        recent.credited += share;
    }
    const std::size_t kept = is_light_ ? std::min(recent_.size(), recent_samples) : 0;
    recent_.erase(recent_.begin(), recent_.end() - static_cast<std::ptrdiff_t>(kept));
}

void WatchedThread::settle_shares(Nanos time) {
    share_among_recent();
    for (const auto& [stack, share] : processor_time_.settle()) {
        credit(stack, share);
        if (share.time > 0 && stack == last_sample_.stack)
            last_sample_.weight = share.squares / static_cast<double>(share.time);
    }
    for (const auto& [stack, share] : blocked_time_.settle()) credit(stack, share);
    // One that spins is waiting also while others have the processor.
    for (const auto& [stack, share] : queued_time_.settle())
        if (stack.activity == Activity::sync_spin) credit({Activity::sync_wait, stack.frames, stack.places}, share);
    queued_time_.write_off_excess();
    // Being stopped, or robbed by a hypervisor, looks like being blocked.
    if (pace_ == Pace::running || (!blocked_in_ && looked_at_ > time - blocked_reserve))
        blocked_time_.write_off_excess();
}

bool WatchedThread::is_beyond_samples() const {
    return timer_misses() || (!clock_samples_.active() && !can_have_timer() && uncovered_time_ >= time_worth_timer);
}

bool WatchedThread::may_guess(Nanos time) const {
    return !is_beyond_samples() && (sampled_since_rest_ || time - sampled_at_ < longest_guess);
}

bool WatchedThread::awaits_sample(Nanos time) const {
    if (is_beyond_samples()) return false;
    const bool has_waited_enough = time - settled_at_ > longest_guess || (pool_ && !pool_->may_await_sample());
    if (pace_ != Pace::running && has_waited_enough) return false;
    return pace_ == Pace::resting ? !first_sample_ && may_guess(time) : !sampled_since_rest_;
}

void WatchedThread::settle_unsampled(Nanos time, ReusedSample& guess) {
    const Nanos owed = processor_time_.owed();
    if (owed <= 0) return;
    if (may_guess(time) && !guess.stack.frames.empty()) return settle_by(guess);
    processor_time_.sample(tools_.profile.unsampled(), owed);
    for (const auto& [stack, share] : processor_time_.settle()) credit(stack, share);
}

void WatchedThread::settle_by_pool() {
    const Nanos owed = processor_time_.owed();
    // After a longer turn without a sample, it may have done anything.
    if (!pool_ || owed <= 0 || owed >= CpuTimers::usual_period || is_beyond_samples()) return;
    if (ReusedSample* const sample = pool_->next_sample()) settle_by(*sample);
}

void WatchedThread::settle_by(ReusedSample& guess) {
    processor_time_.sample(guess.stack, processor_time_.owed());
    for (auto [stack, share] : processor_time_.settle()) {
        // No new sample, but more weight for an old one.
        share.squares += 2 * guess.weight * static_cast<double>(share.time);
        guess.weight += static_cast<double>(share.time);
        credit(stack, share);
    }
}

void WatchedThread::finish(Nanos time, ReusedSample& likely) {
    count_time(time, read_counts());
    if (blocked_in_) {
        blocked_time_.sample(*blocked_in_, time - looked_at_);
        looked_at_ = time;
    }
    name_stop_sample();
    drain();
    settle_shares(time);
    if (rested_time_ > 0) credit(*blocked_in_, {rested_time_});
    send_held_stack();
    settle_by_pool();
    settle_unsampled(time, first_sample_ ? last_sample_ : likely);
    if (first_sample_) likely = {*first_sample_, last_sample_.weight};
    runtimes_.thread_ended(thread_.task);
}

void WatchedThread::credit(Stack stack, SampledTime time) {
    if (!stack.on_cpu() && parking_.is_parked_in(stack)) stack.activity = Activity::idle;
    if (!stack.on_cpu()) {
        if (stack != held_stack_) {
            send_held_stack();
            held_stack_ = stack;
        }
        held_time_ += time;
    }
    if (stack.activity != Activity::idle) tools_.credit(thread_.task, std::move(stack), time);
}

void WatchedThread::send_held_stack() {
    if (held_time_.time <= 0) return;
    tools_.send_stack(thread_.task, held_stack_, held_time_);
    held_time_ = {};
}

} // namespace pleat
