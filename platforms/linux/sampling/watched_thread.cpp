#include "platforms/linux/sampling/watched_thread.hpp"

#include <asm/perf_regs.h>
#include <charconv>
#include <fmt/core.h>
#include <sched.h>

namespace pleat {
namespace {

constexpr Nanos processor_reserve = 20 * millisecond;
constexpr Nanos blocked_reserve = 40 * millisecond;
/// From our taking a processor to the start of a round.
constexpr Nanos time_to_wake = 50 * microsecond;
/// A sample says nothing of what a thread does longer after it than this.
constexpr Nanos longest_guess = second;
constexpr Nanos time_to_rest = 30 * millisecond;
/// A thread that so many looks in a row find running is worth a perf event.
constexpr int busy_looks = 3;
constexpr std::size_t frames_sent = 512;

/// Of the thread's processor time; in step with no usual timer.
constexpr Nanos perf_period = 3'331 * microsecond;
constexpr std::uint32_t perf_stack_bytes = 32 * 1024;
constexpr std::size_t perf_ring_pages = 128;
constexpr Nanos shortest_mean_turn = millisecond;
constexpr Nanos longest_perf_retry_delay = 60 * second;

/// In the order in which the kernel stores them.
constexpr std::array<std::pair<int, std::uint8_t>, 8> perf_registers{{{PERF_REG_X86_BX, dwarf_register::rbx},
                                                                      {PERF_REG_X86_BP, dwarf_register::rbp},
                                                                      {PERF_REG_X86_SP, dwarf_register::rsp},
                                                                      {PERF_REG_X86_IP, dwarf_register::rip},
                                                                      {PERF_REG_X86_R12, dwarf_register::r12},
                                                                      {PERF_REG_X86_R13, dwarf_register::r13},
                                                                      {PERF_REG_X86_R14, dwarf_register::r14},
                                                                      {PERF_REG_X86_R15, dwarf_register::r15}}};

std::unique_ptr<PerfEvent> open_clock_samples(int tid) {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    attributes.sample_period = perf_period;
    attributes.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    for (const auto& [bit, number] : perf_registers) attributes.sample_regs_user |= 1ULL << bit;
    attributes.sample_stack_user = perf_stack_bytes;
    return PerfEvent::open(attributes, tid, perf_ring_pages);
}

std::string task_file(const Thread& thread, std::string_view name) {
    return fmt::format("/proc/{}/task/{}/{}", thread.process->pid, thread.tid, name);
}

std::optional<SchedulerCounts> read_schedstat(ProcFile& file) {
    ProcFile::Buffer buffer;
    return parse_schedstat(file.read(buffer));
}

struct Standing {
    char state = 'X';
    int processor = -1;
};

Standing read_standing(ProcFile& file) {
    constexpr int fields_to_processor = 36;
    ProcFile::Buffer buffer;
    const std::string_view text = file.read(buffer);
    const std::size_t name_end = text.rfind(") "); // the name may hold any character
    if (name_end == text.npos || name_end + 2 >= text.size()) return {};
    Standing standing{text[name_end + 2]};
    std::size_t space = name_end + 1;
    for (int field = 0; field < fields_to_processor && space != text.npos; ++field) space = text.find(' ', space + 1);
    if (space != text.npos) std::from_chars(text.data() + space + 1, text.data() + text.size(), standing.processor);
    return standing;
}

/// Such a thread, like those that MPI starts, polls for events that nobody in the program is waiting for.
bool belongs_to_library(const Thread& thread, std::span<const Address> positions) {
    return thread.tid != thread.process->pid && std::ranges::all_of(positions, [&](Address position) {
               const LoadedModule* const loaded = thread.process->space.module_at(position);
               return loaded && !loaded->executable;
           });
}

} // namespace

WatchedThread::WatchedThread(Thread& thread, SamplingTools& tools)
    : thread_(thread), tools_(tools), schedstat_file_(task_file(thread, "schedstat")),
      stat_file_(task_file(thread, "stat")), syscall_file_(task_file(thread, "syscall")),
      python_(*thread.process, tools.profile, tools.sink),
      counts_(read_schedstat(schedstat_file_).value_or(SchedulerCounts{})), counted_at_(now()), looked_at_(counted_at_),
      counts_at_look_(counts_), processor_time_(processor_reserve), blocked_time_(blocked_reserve),
      queued_time_(processor_reserve) {}

void WatchedThread::read_counts(Nanos time) {
    const SchedulerCounts earlier = std::exchange(counts_, read_schedstat(schedstat_file_).value_or(counts_));
    const Nanos used = counts_.cpu_time - earlier.cpu_time;
    const Nanos queued = counts_.queued_time - earlier.queued_time;
    processor_time_.count(used);
    queued_time_.count(queued);
    blocked_time_.count(time - std::exchange(counted_at_, time) - used - queued);
    perf_shortfall_ += used - used / 20; // missing one sample in twenty is tolerated
}

WatchedThread::Finding WatchedThread::look(Nanos time) {
    name_stopped_sample();
    read_counts(time);
    const Nanos weight = time - std::exchange(looked_at_, time);
    const SchedulerCounts earlier = std::exchange(counts_at_look_, counts_);
    const bool has_run = counts_.cpu_time != earlier.cpu_time || counts_.switches != earlier.switches;
    if (!has_run && blocked_in_) {
        blocked_time_.sample(*blocked_in_, weight);
        if (time - blocked_at_ >= time_to_rest) pace_ = Pace::resting;
        if (pace_ == Pace::resting) perf_event_.reset();
        return Finding::unchanged;
    }

    blocked_in_.reset();
    const auto [state, processor] = read_standing(stat_file_);
    shared_our_processor_ = processor == sched_getcpu();
    running_looks_ = state == 'R' ? running_looks_ + 1 : 0;
    const bool restless = counts_.switches - earlier.switches > 1 + weight / shortest_mean_turn;
    pace_ = state == 'R' ? Pace::running : Pace::waking;
    if (state == 'S' || state == 'D') look_at_blocked(weight);
    const bool covered = perf_event_ != nullptr;
    review_perf_event(time, restless || python_.present());
    stop_weight_ = weight;
    if (state == 'R' && has_run && !covered) return Finding::needs_stop;
    if (state == 'R' && running_looks_ > 1) queued_time_.sample(last_sample_, weight);
    return Finding::seen;
}

void WatchedThread::look_at_blocked(Nanos weight) {
    ProcFile::Buffer buffer;
    const auto call = BlockedCall::parse(syscall_file_.read(buffer));
    if (!call) return;
    blocked_at_ = looked_at_;
    const auto trace = tools_.unwinder.unwind(*thread_.process, {call->pc, call->sp});
    const bool stands_by = call->polls() && belongs_to_library(thread_, trace.positions);
    blocked_in_ = tools_.profile.name(*thread_.process, trace.positions, stands_by ? Activity::idle : call->activity());
    python_.read(trace, call->sp);
    python_.add_to(*blocked_in_);
    blocked_time_.sample(*blocked_in_, weight);
}

/// A perf event costs the thread less than stops do. But where the kernel hides its own work, or the stack is deeper
/// than the copy, its samples would give time to the wrong procedures, and the thread goes back to stops.
/// So does one that switches often, since the kernel sets a timer for the event at each switch, and one
/// that runs Python, whose frames are not in the copy.
void WatchedThread::review_perf_event(Nanos time, bool needs_stops) {
    if (perf_event_) {
        perf_shortfall_ = std::max(perf_shortfall_, -2 * perf_period);
        if (needs_stops || perf_shortfall_ > 5 * perf_period) perf_event_.reset();
        if (perf_event_) return;
    } else {
        if (needs_stops || running_looks_ < busy_looks || time < perf_retry_at_) return;
        perf_event_ = open_clock_samples(thread_.tid);
        read_counts(now()); // the first event on a host takes the kernel a while
        perf_shortfall_ = 0;
        if (perf_event_) return;
    }
    perf_retry_at_ = time + perf_retry_delay_;
    perf_retry_delay_ = std::min(2 * perf_retry_delay_, longest_perf_retry_delay);
}

/// The kernel calls a thread running also while it waits for a processor. Threads wait at the places where they are
/// woken or wake others, so such samples would give those places time that was spent elsewhere.
void WatchedThread::sample_stopped(const Registers& registers) {
    const SchedulerCounts counts = read_schedstat(schedstat_file_).value_or(counts_);
    const bool displaced_by_us =
        shared_our_processor_ && !BlockedCall{static_cast<long>(registers.orig_rax)}.only_waits() &&
        counts.queued_time - counts_at_look_.queued_time <= now() - tools_.round_start + time_to_wake;
    stop_was_running_ = counts.switches == counts_at_look_.switches || displaced_by_us;
    auto trace = tools_.unwinder.unwind(*thread_.process, KnownRegisters(registers));
    python_.read(trace, registers.rsp);
    stopped_at_ = std::move(trace.positions);
}

void WatchedThread::name_stopped_sample() {
    if (stopped_at_.empty()) return;
    Stack stack = tools_.profile.name(*thread_.process, std::exchange(stopped_at_, {}), Activity::computing);
    python_.add_to(stack);
    if (stop_was_running_) take(stack, stop_weight_);
    queued_time_.sample(stack, stop_weight_);
}

void WatchedThread::drain() {
    if (!perf_event_) return;
    perf_event_->drain([&](std::span<const std::uint64_t> fields) {
        // The ABI, the registers, the room for the stack, that room, and how much of it is filled.
        constexpr std::size_t stack_start = 1 + perf_registers.size() + 1;
        if (fields.size() <= stack_start || fields.front() != PERF_SAMPLE_REGS_ABI_64) return;
        KnownRegisters registers(0, 0);
        for (std::size_t i = 0; i < perf_registers.size(); ++i) registers[perf_registers[i].second] = fields[1 + i];
        const auto stack =
            fields.subspan(stack_start, std::min(fields.back() / sizeof(Address), fields.size() - stack_start - 1));
        const auto trace = tools_.unwinder.unwind(*thread_.process, registers, stack);
        if (!trace.outran_copy) perf_shortfall_ -= perf_period;
        take(tools_.profile.name(*thread_.process, trace.positions, Activity::computing), perf_period);
    });
}

void WatchedThread::take(const Stack& stack, Nanos weight) {
    last_sample_ = stack;
    if (!first_sample_) first_sample_ = last_sample_;
    sampled_at_ = looked_at_;
    processor_time_.sample(last_sample_, weight);
}

void WatchedThread::report(Nanos time, Nanos patience) {
    name_stopped_sample();
    drain();
    if (pace_ == Pace::running) read_counts(time);
    if (pace_ == Pace::resting) { // until a look says otherwise
        blocked_time_.count(time - std::exchange(counted_at_, time));
        blocked_time_.sample(*blocked_in_, time - std::exchange(looked_at_, time));
    }
    for (Ledger* const ledger : {&processor_time_, &blocked_time_})
        for (const auto& [stack, share] : ledger->settle()) credit(stack, share);
    // One that spins is waiting also while others have the processor.
    for (const auto& [stack, share] : queued_time_.settle())
        if (stack.activity == Activity::sync_spin) credit({Activity::sync_wait, stack.frames}, share);
    queued_time_.write_off_excess();
    // Being stopped, or robbed by a hypervisor, looks like being blocked.
    if (pace_ == Pace::running || (!blocked_in_ && looked_at_ > time - blocked_reserve))
        blocked_time_.write_off_excess();
    if (pace_ != Pace::resting || held_time_ >= patience) send_held_stack();
}

void WatchedThread::finish(Nanos time, const Stack& likely) {
    read_counts(time);
    if (blocked_in_) blocked_time_.sample(*blocked_in_, time - std::exchange(looked_at_, time));
    report(time, 0);
    if (processor_time_.owed() <= 0) return;
    const bool may_guess = time - sampled_at_ < longest_guess;
    credit(!may_guess ? tools_.profile.unsampled() : first_sample_ ? last_sample_ : likely, processor_time_.owed());
}

void WatchedThread::credit(const Stack& stack, Nanos time) {
    Profile& profile = tools_.profile;
    if (stack.on_cpu()) {
        profile.credit_own(metric::cpu, thread_.task, stack.frames.front(), time);
        profile.credit_inclusive(metric::cpu_inclusive, thread_.task, stack.frames, time);
    }
    if (stack.activity == Activity::sync_wait || stack.activity == Activity::sync_spin)
        profile.credit_inclusive(metric::sync_wait, thread_.task, stack.frames, time);
    if (stack.activity == Activity::io_wait)
        profile.credit_inclusive(metric::io_wait, thread_.task, stack.frames, time);

    if (stack.on_cpu()) return send_stack(stack, time);
    if (stack != held_stack_) {
        send_held_stack();
        held_stack_ = stack;
    }
    held_time_ += time;
}

void WatchedThread::send_held_stack() {
    if (held_time_ > 0) send_stack(held_stack_, std::exchange(held_time_, 0));
}

void WatchedThread::send_stack(const Stack& stack, Nanos time) {
    if (stack.frames.size() <= frames_sent) return tools_.sink.stack(thread_.task, stack.activity, stack.frames, time);
    // The middle of a deep recursion says least.
    std::vector<ProcedureId> ends = stack.frames;
    ends.erase(ends.begin() + frames_sent / 2, ends.end() - frames_sent / 2);
    tools_.sink.stack(thread_.task, stack.activity, ends, time);
}

} // namespace pleat
