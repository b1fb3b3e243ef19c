#include "platforms/linux/sampling/event_counters.hpp"

#include "common/error.hpp"
#include "platforms/arch/unwinding.hpp"
#include "platforms/linux/proc/growth.hpp"

namespace pleat {
namespace {

/// Room for the samples of a second, the longest tick.
constexpr std::size_t ring_pages = 8;

struct Event {
    MetricId metric;
    perf_type_id type;
    std::uint64_t config;
    std::uint64_t period; ///< a prime, for about a thousand samples a second at the usual worst
};

constexpr std::array<Event, 3> events{{{metric::cycles, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 5'000'011},
                                       {metric::cache_misses, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 50'021},
                                       {metric::page_faults, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 101}}};

/// A whole task's faults come from /proc.
bool counted_for_tasks(MetricId metric) { return metric != metric::page_faults; }

bool is_ours(const Request& request) {
    return std::ranges::count(events, request.metric, &Event::metric) > 0 &&
           (counted_for_tasks(request.metric) || about_procedures(request));
}

std::unique_ptr<PerfEvent> open_event(MetricId metric, int tid) {
    const Event& event = *std::ranges::find(events, metric, &Event::metric);
    perf_event_attr attributes{};
    attributes.type = event.type;
    attributes.config = event.config;
    attributes.sample_period = event.period;
    attributes.sample_type = PERF_SAMPLE_REGS_USER; // so that the kernel's work goes to its caller
    attributes.sample_regs_user = 1ULL << arch::sampled_pc.perf_number;
    return PerfEvent::open(attributes, tid);
}

std::string why_refused(int error) {
    if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV)
        return "this host has no such hardware counter, as is usual in a virtual machine; use cpu instead";
    if (error == EACCES || error == EPERM || error == ENOSYS)
        return "this host denies perf events; set kernel.perf_event_paranoid to 2 or less, and in a container allow "
               "perf_event_open";
    return std::strerror(error);
}

} // namespace

EventCounters::EventCounters(Tracer& tracer, Sink& sink)
    : tracer_(tracer), sink_(sink), unwinder_(tracer), profile_(tracer, sink) {
    tracer.observe(*this);
}

void EventCounters::enable(const Request& request) {
    if (!is_ours(request)) return;
    if (!counters_.contains(request.metric) && !open_event(request.metric, 0)) {
        const int error = errno;
        fail("{}{} cannot be measured: {}", sink_.metrics()[request.metric].name,
             counted_for_tasks(request.metric) ? "" : " by procedure", why_refused(error));
    }
    profile_.add_request(request);
    if (!counters_.try_emplace(request.metric).second) return;
    for (Process* const process : tracer_.processes())
        for (auto& [tid, thread] : process->threads) start(request.metric, thread);
}

void EventCounters::disable(const Request& request) {
    if (!is_ours(request) || !counters_.contains(request.metric)) return;
    profile_.remove_request(request);
    if (!profile_.wanted(request.metric)) counters_.erase(request.metric);
}

void EventCounters::start(MetricId metric, Thread& thread) {
    auto event = open_event(metric, thread.tid);
    if (!event && errno == ESRCH) return;
    if (!event || (!event->map_ring(ring_pages) && profile_.wanted_by_procedure(metric))) {
        sink_.notice(fmt::format(
            "{} leaves out some threads: raise the limits on open files and locked memory (ulimit -n, ulimit -l)",
            sink_.metrics()[metric].name));
        profile_.mark_partial(metric);
    }
    if (counted_for_tasks(metric) && !event) sink_.add(metric, {thread.task}, 0, partial);
    if (event) counters_[metric][thread.task] = {&thread, std::move(event)};
}

void EventCounters::read(MetricId metric, Counter& counter) {
    const auto [count, exact] = counter.event->count();
    // An extrapolated count can fall.
    const std::int64_t fresh = growth(counter.count, std::max(count, counter.count));
    counter.unshared += fresh;
    if (counted_for_tasks(metric))
        sink_.add(metric, {counter.thread->task}, fresh,
                  (exact ? 0 : estimated) | (counter.event->sees_kernel() ? 0 : partial));

    Process& process = *counter.thread->process;
    std::vector<Address> positions;
    counter.event->drain([&](std::span<const std::uint64_t> fields) {
        if (fields.size() < 2) return;
        Address pc = fields[1], sp = 0;
        if (process.leave_probe_code) process.leave_probe_code(pc, sp);
        unwinder_.module_at(process, pc);
        positions.push_back(pc);
    });
    auto left = static_cast<std::int64_t>(positions.size());
    for (const ProcedureId procedure :
         profile_.name(process.space, {{positions.begin(), positions.end()}, {}}, Activity::idle).frames) {
        const std::int64_t share = counter.unshared / left;
        --left;
        counter.unshared -= share;
        counter.last_sampled = procedure;
        profile_.credit_own(metric, counter.thread->task, procedure, share);
    }
}

void EventCounters::collect() {
    if (counters_.empty()) return;
    for (const Process* process : tracer_.processes()) profile_.open_named_series(*process);
    for (auto& [metric, counters] : counters_)
        for (auto& [task, counter] : counters) read(metric, counter);
}

void EventCounters::thread_started(Thread& thread) {
    for (const auto& [metric, counters] : counters_) start(metric, thread);
}

void EventCounters::thread_ending(Thread& thread, Ending) {
    for (auto& [metric, counters] : counters_) {
        const auto entry = counters.extract(thread.task);
        if (!entry) continue;
        Counter& counter = entry.mapped();
        read(metric, counter);
        if (counter.last_sampled == any_procedure) counter.last_sampled = profile_.unsampled().frames.front();
        if (counter.unshared > 0) profile_.credit_own(metric, thread.task, counter.last_sampled, counter.unshared);
    }
}

void EventCounters::process_ending(Process& process, Ending) {
    profile_.open_named_series(process);
    profile_.forget(process);
}

} // namespace pleat
