#include "platforms/linux/proc/proc_source.hpp"

#include <fmt/core.h>

namespace pleat {

namespace {

/// Brings `known` up to `current` and returns the difference.
std::int64_t advance(std::int64_t& known, std::int64_t current) { return current - std::exchange(known, current); }

} // namespace

ProcSource::ProcSource(Tracer& tracer, Sink& sink) : sink_(sink) {
    if (parse_schedstat(ProcFile("/proc/self/schedstat").read(buffer_))) metrics_.insert(metric::context_switches);
    if (parse_io(ProcFile("/proc/self/io").read(buffer_))) metrics_.insert({metric::io_ops, metric::io_bytes});
    tracer.observe(*this);
}

void ProcSource::enable(const Request& request) {
    if (!metrics_.contains(request.metric) || !request.focus.procedure.empty() || !request.function.empty()) return;
    const bool thread_faults = request.metric == metric::page_faults && request.focus.process.size() > 1;
    for (auto& [pid, process] : processes_) {
        for (auto& [tid, thread] : process.threads) {
            if (thread_faults && thread_fault_requests_.empty()) skip_earlier_faults(thread);
            open_series(thread, request.metric);
        }
    }
    if (thread_faults) thread_fault_requests_.insert(request.id);
}

void ProcSource::disable(const Request& request) { thread_fault_requests_.erase(request.id); }

void ProcSource::open_series(const ThreadAccount& thread, MetricId metric) { sink_.add(metric, {thread.task}, 0); }

void ProcSource::skip_earlier_faults(ThreadAccount& thread) {
    thread.faults = parse_stat(thread.stat_file.read(buffer_)).value_or(MemoryCounts{}).faults;
}

void ProcSource::process_started(Process& process, Process* parent) {
    ProcessAccount account{process.task, ProcFile(fmt::format("/proc/{}/stat", process.pid)), parent != nullptr};
    clock_getcpuclockid(process.pid, &account.clock);
    if (!account.forked) {
        account.cpu_time = account.explained = read_clock(account.clock);
        const MemoryCounts counts = parse_stat(account.stat_file.read(buffer_)).value_or(MemoryCounts{});
        account.faults = counts.faults;
        sink_.level(metric::memory, process.task, static_cast<double>(counts.resident_pages * getpagesize()));
    }
    sink_.level(metric::active_processes, process.task, 1);
    processes_.emplace(process.pid, std::move(account));
}

void ProcSource::thread_started(Thread& thread) {
    ProcessAccount& process = processes_.at(thread.process->pid);
    const std::string folder = fmt::format("/proc/{}/task/{}/", thread.process->pid, thread.tid);
    ThreadAccount account{thread.task, ProcFile(folder + "schedstat"), ProcFile(folder + "io"),
                          ProcFile(folder + "stat")};
    const bool may_have_run = thread.process->attached || (thread.tid == thread.process->pid && !process.forked);
    if (may_have_run) {
        account.scheduler = parse_schedstat(account.schedstat_file.read(buffer_)).value_or(SchedulerCounts{});
        account.io = parse_io(account.io_file.read(buffer_)).value_or(IoCounts{});
        if (!thread_fault_requests_.empty()) skip_earlier_faults(account);
    }
    for (const MetricId metric : metrics_) open_series(account, metric);
    sink_.level(metric::active_threads, thread.task, 1);
    process.threads.emplace(thread.tid, std::move(account));
}

void ProcSource::thread_ending(Thread& thread, Ending) {
    ProcessAccount& process = processes_.at(thread.process->pid);
    if (auto ending = process.threads.extract(thread.tid)) read_thread(process, ending.mapped(), true);
}

void ProcSource::process_ending(Process& process, Ending) {
    if (auto ending = processes_.extract(process.pid)) read_process(ending.mapped());
}

void ProcSource::collect() {
    for (auto& [pid, process] : processes_) read_process(process);
}

void ProcSource::read_process(ProcessAccount& process) {
    const Nanos used = advance(process.cpu_time, std::max(read_clock(process.clock), process.cpu_time));
    if (used == 0) return;
    sink_.add(metric::cpu, {process.task}, used);
    if (const auto counts = parse_stat(process.stat_file.read(buffer_))) {
        sink_.add(metric::page_faults, {process.task}, advance(process.faults, counts->faults));
        // One that has already given up its memory keeps its last level.
        if (counts->resident_pages > 0)
            sink_.level(metric::memory, process.task, static_cast<double>(counts->resident_pages * getpagesize()));
    }

    std::vector<ThreadAccount*> resting;
    for (auto& [tid, thread] : process.threads) {
        if (thread.ran)
            read_thread(process, thread, false);
        else
            resting.push_back(&thread);
    }
    for (ThreadAccount* const thread : resting)
        if (process.explained < process.cpu_time) read_thread(process, *thread, false);
    // What no living thread explains was spent by others after their last read.
    process.explained = std::max(process.explained, process.cpu_time);
}

void ProcSource::read_thread(ProcessAccount& process, ThreadAccount& thread, bool even_if_idle) {
    if (const auto counts = parse_schedstat(thread.schedstat_file.read(buffer_))) {
        const Nanos used = advance(thread.scheduler.cpu_time, counts->cpu_time);
        thread.ran = used > 0;
        if (!thread.ran && !even_if_idle) return;
        process.explained += used;
        share(metric::cpu, process, thread, used);
        sink_.add(metric::context_switches, {thread.task}, advance(thread.scheduler.switches, counts->switches));
    }
    if (const auto counts = parse_io(thread.io_file.read(buffer_))) {
        sink_.add(metric::io_ops, {thread.task}, advance(thread.io.operations, counts->operations));
        sink_.add(metric::io_bytes, {thread.task}, advance(thread.io.bytes, counts->bytes));
    } else if (metrics_.contains(metric::io_ops)) {
        sink_.add(metric::io_ops, {thread.task}, 0, partial);
        sink_.add(metric::io_bytes, {thread.task}, 0, partial);
    }
    if (thread_fault_requests_.empty()) return;
    if (const auto counts = parse_stat(thread.stat_file.read(buffer_)))
        share(metric::page_faults, process, thread, advance(thread.faults, counts->faults));
}

void ProcSource::share(MetricId metric, const ProcessAccount& process, const ThreadAccount& thread,
                       std::int64_t amount) {
    sink_.add(metric, {thread.task}, amount);
    sink_.add(metric, {process.task}, -amount);
}

} // namespace pleat
