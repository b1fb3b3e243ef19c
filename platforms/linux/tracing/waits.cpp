#include "platforms/linux/tracing/waits.hpp"

#include "platforms/linux/proc/proc_file.hpp"
#include "platforms/linux/tracing/blocking_calls.hpp"

#include <sched.h>

namespace pleat {
namespace {

/// A start that is known as well as this is not looked up.
constexpr Nanos good_enough = 15 * millisecond;
constexpr Nanos offset_lifetime = second;

/// How often the thread has blocked or stopped, if it is in the given state.
std::optional<std::int64_t> voluntary_switches(const Thread& thread, char state) {
    const std::string status = proc_text(thread.tid, "status");
    if (!status_field(status, "State").starts_with(state)) return std::nullopt;
    return std::atoll(status_field(status, "voluntary_ctxt_switches").c_str());
}

TaskStatus status_of(const Thread& thread) { return task_status(thread.process->pid, thread.tid); }

/// When the thread last ran, on the scheduler's clock of its processor.
std::optional<Nanos> last_run(int pid, int tid) {
    const std::string_view text = ProcFile(pid, tid, "sched").read();
    const std::size_t colon = text.find(':', text.find("\nse.exec_start"));
    if (colon == text.npos) return std::nullopt;
    const std::string line(text.substr(colon + 1, text.find('\n', colon) - colon));
    long milliseconds = 0, nanoseconds = 0;
    if (std::sscanf(line.c_str(), "%ld.%ld", &milliseconds, &nanoseconds) != 2) return std::nullopt;
    return milliseconds * millisecond + nanoseconds;
}

/// How far now() is ahead of a processor's scheduler clock, which stands still for interrupts and hypervisors. It can
/// be read only by running there.
std::optional<Nanos> clock_offset(int processor) {
    struct Known {
        std::optional<Nanos> offset;
        Nanos read_at = 0;
    };
    static std::map<int, Known> processors;
    Known& known = processors[processor];
    if (known.read_at != 0 && now() - known.read_at < offset_lifetime) return known.offset;
    known = {.read_at = now()};
    cpu_set_t usual, there;
    CPU_ZERO(&there);
    CPU_SET(static_cast<unsigned>(processor), &there);
    if (sched_getaffinity(0, sizeof usual, &usual) != 0 || sched_setaffinity(0, sizeof there, &there) != 0)
        return std::nullopt;
    read_clock(CLOCK_THREAD_CPUTIME_ID); // which brings our own entry up to date
    if (const auto clock = last_run(getpid(), gettid())) known.offset = now() - *clock;
    sched_setaffinity(0, sizeof usual, &usual);
    return known.offset;
}

} // namespace

std::int64_t switches_of(const Thread& thread) {
    return parse_schedstat(ProcFile(thread.process->pid, thread.tid, "schedstat").read())
        .value_or(SchedulerCounts{})
        .switches;
}

StopCheck check_before_stop(Thread& thread) {
    const auto blocked = BlockedThread::parse(ProcFile(thread.process->pid, thread.tid, "syscall").read());
    if (!blocked) return {};
    const SystemCall& call = blocked->call;
    if (call.number < 0) return {StopCheck::State::stoppable};
    if (!can_be_repaired(thread, call))
        return {status_of(thread).state == 'S' ? StopCheck::State::unstoppable : StopCheck::State::running,
                call.number};
    note_wait(thread, call, 0);
    return {StopCheck::State::stoppable, call.number};
}

void note_wait(Thread& thread, const SystemCall& call, Nanos earliest) {
    const auto switches = may_time_out(call) ? voluntary_switches(thread, 'S') : std::nullopt;
    if (!switches || thread.last_wait.switches == switches) return;
    Nanos began = now();
    if (began - earliest > good_enough) {
        const auto clock = last_run(thread.process->pid, thread.tid);
        const auto offset = clock ? clock_offset(status_of(thread).processor) : std::nullopt;
        if (offset) began = std::min(began, *clock + *offset);
    }
    thread.last_wait = {began, *switches};
}

Nanos wait_began(const Thread& thread) {
    // With any other switch since it was seen, this may be a later call.
    const bool is_same =
        thread.last_wait.switches >= 0 && voluntary_switches(thread, 't') == thread.last_wait.switches + 1;
    return is_same ? thread.last_wait.began : now();
}

} // namespace pleat
