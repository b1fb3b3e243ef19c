#include "platforms/linux/accounts/proc_source.hpp"

#include "platforms/linux/proc/growth.hpp"

namespace pleat {
namespace {

/// In a process with more threads, the counts of one that has woken can come some ticks late.
constexpr std::size_t threads_searched_in_tick = 400;
/// A process that has not run for this long gives up its descriptor.
constexpr Nanos longest_idling = second;

bool has_children(const Process& process) { return !ProcFile(process.pid, process.pid, "children").read().empty(); }

std::int64_t faults_in(ProcFile& stat) { return parse_stat(stat.read()).value_or(TaskStatus{}).faults; }

} // namespace

ProcSource::ProcSource(Tracer& tracer, Sink& sink) : sink_(sink) {
    if (parse_schedstat(ProcFile(getpid(), "schedstat").read())) metrics_.insert(metric::context_switches);
    if (parse_io(ProcFile(getpid(), "io").read())) metrics_.insert({metric::io_ops, metric::io_bytes});
    tracer.observe(*this);
}

void ProcSource::enable(const Request& request) {
    if (!metrics_.contains(request.metric) || !request.focus.procedure.empty() || !request.function.empty()) return;
    const bool thread_faults = request.metric == metric::page_faults && request.focus.process.size() > 1;
    for (auto& [pid, account] : processes_) {
        for (auto& [tid, thread] : account.threads) {
            if (thread_faults && thread_fault_requests_.empty()) thread.faults = faults_in(thread.files.stat);
            sink_.add(request.metric, {thread.task}, 0);
        }
    }
    if (thread_faults) thread_fault_requests_.insert(request.id);
}

void ProcSource::disable(const Request& request) { thread_fault_requests_.erase(request.id); }

void ProcSource::process_started(Process& process, Process* parent) {
    ProcessAccount account{.clock = {ProcessClock(process.pid), process.task},
                           .forked = parent != nullptr || process.found_late,
                           .stat_file = {process.pid, "stat"},
                           .missed = {sink_, process},
                           .creator = parent ? parent->pid : 0};
    if (parent) processes_.at(parent->pid).has_forked = true;
    if (!account.forked) {
        account.explained = account.clock.advance();
        account.faults = faults_in(account.stat_file);
        account.missed.start_from_now();
    }
    sink_.level(metric::active_processes, process.task, 1);
    processes_.emplace(process.pid, std::move(account));
}

void ProcSource::thread_started(Thread& thread) {
    const Process& process = *thread.process;
    ProcessAccount& account = processes_.at(process.pid);
    ThreadAccount started{.thread = &thread, .task = thread.task, .files = {process.pid, thread.tid}};
    const bool may_have_run = thread.found_late || (process.attached && !process.found_late) ||
                              (thread.tid == process.pid && !account.forked);
    if (may_have_run) {
        started.scheduler = parse_schedstat(started.files.schedstat.read()).value_or(SchedulerCounts{});
        started.io = parse_io(started.files.io.read()).value_or(IoCounts{});
        if (!thread_fault_requests_.empty()) started.faults = faults_in(started.files.stat);
    }
    for (const MetricId metric : metrics_) sink_.add(metric, {thread.task}, 0);
    sink_.level(metric::active_threads, thread.task, 1);
    account.threads.emplace(thread.tid, std::move(started));
    account.active.insert(thread.tid);
    if (account.search.threads_left > 0) ++account.search.threads_left;
}

void ProcSource::thread_ending(Thread& thread, Ending ending) {
    const Process& process = *thread.process;
    ProcessAccount& account = processes_.at(process.pid);
    auto entry = account.threads.extract(thread.tid);
    if (!entry) return;
    account.active.erase(thread.tid);
    // A thread that calls exec takes the first one's id.
    if (ending == Ending::exec && thread.tid != process.pid && account.threads.empty())
        entry.mapped().files = {process.pid, process.pid};
    read_thread(account, entry.mapped(), true);
}

void ProcSource::process_ending(Process& process, Ending ending) {
    auto entry = processes_.extract(process.pid);
    if (!entry) return;
    ProcessAccount& account = entry.mapped();
    read_process(account);
    if (ending == Ending::exit) account.missed.report_thread_time(account.clock.time() - account.explained);
    if (!read_missed_work(account))
        for (const MetricId metric : {metric::io_ops, metric::io_bytes}) sink_.add(metric, {process.task}, 0, withheld);
    account.missed.finish();
    if (ending != Ending::exit) return;
    exiting_.insert_or_assign(process.pid, account.clock);
    if (const auto creator = processes_.find(account.creator);
        creator != processes_.end() && account.has_forked && has_children(process))
        creator->second.missed.note_orphan();
    if (const auto parent = processes_.find(account.clock.parent); parent != processes_.end())
        parent->second.missed.add_child(account.clock.time(), account.faults, account.missed);
}

void ProcSource::tracing_pauses(Thread& thread) {
    ProcessAccount& account = processes_.at(thread.process->pid);
    read_process(account);
    // What the process does between the last poll and its end shows in its parent's counters.
    const auto parent = processes_.find(account.clock.parent);
    for (ProcessAccount* const one : {&account, parent == processes_.end() ? nullptr : &parent->second}) {
        if (!one || one->missed.is_possible()) continue;
        for (auto& [tid, other] : one->threads) read_thread(*one, other, false);
        one->missed.become_possible();
    }
}

void ProcSource::polled(Process& process) {
    ProcessAccount& account = processes_.at(process.pid);
    if (!read_process(account)) return;
    read_threads(account);
    read_missed_work(account);
}

bool ProcSource::read_missed_work(ProcessAccount& account) {
    if (!account.missed.is_possible()) return true;
    // Read the process's sum before its threads, so that what they do in between is not taken for missed work.
    const auto totals = account.missed.read_totals();
    for (auto& [tid, thread] : account.threads) read_thread(account, thread, false);
    if (totals) account.missed.report(*totals);
    return totals.has_value();
}

/// Freeing its memory can be a fifth of a short process's time.
void ProcSource::process_gone(int pid) {
    auto entry = exiting_.extract(pid);
    if (!entry) return;
    const TaskId task = entry.mapped().task;
    const Nanos used = entry.mapped().advance();
    sink_.add(metric::cpu, {task}, used);
    sink_.add(metric::cpu, {task, sink_.resources().procedure({"(exit)"})}, used);
    if (const auto parent = processes_.find(entry.mapped().parent); parent != processes_.end())
        parent->second.missed.add_child_time(used);
}

void ProcSource::collect() {
    const Nanos time = now();
    for (auto& [pid, account] : processes_) {
        const bool has_run = read_process(account);
        if (has_run) account.last_ran = time;
        if (time - account.last_ran > longest_idling) account.stat_file.rest();
        account.has_new_totals |= has_run;
        if (account.search.threads_left == 0)
            begin_search(account, has_run);
        else if (has_run)
            read_threads(account);
        search_threads(account);
    }
}

bool ProcSource::read_process(ProcessAccount& account) {
    const Nanos used = account.clock.advance();
    if (used == 0) return false;
    sink_.add(metric::cpu, {account.clock.task}, used);
    if (const auto status = parse_stat(account.stat_file.read())) {
        sink_.add(metric::page_faults, {account.clock.task}, growth(account.faults, status->faults));
        account.clock.parent = status->parent;
    }
    return true;
}

void ProcSource::read_threads(ProcessAccount& account) {
    std::erase_if(account.active, [&](int tid) { return read_thread(account, account.threads.at(tid), false) == 0; });
}

void ProcSource::begin_search(ProcessAccount& account, bool has_run) {
    const bool needs_totals = account.has_new_totals && account.missed.is_possible();
    account.has_new_totals = false;
    const auto totals = needs_totals ? account.missed.read_totals() : std::nullopt;
    if (has_run || totals) read_threads(account);
    account.search = {account.search.last_tid, account.threads.size(), account.clock.time() - account.explained,
                      totals};
}

void ProcSource::search_threads(ProcessAccount& account) {
    Search& search = account.search;
    const auto unexplained = [&] { return account.clock.time() - account.explained; };
    for (std::size_t count = 0; count < threads_searched_in_tick && search.threads_left > 0; ++count) {
        const bool seeks_io = search.totals && account.missed.has_unknown_io(*search.totals);
        if ((unexplained() <= 0 && !seeks_io) || account.threads.empty()) {
            search.threads_left = 0;
            break;
        }
        auto next = account.threads.upper_bound(search.last_tid);
        if (next == account.threads.end()) next = account.threads.begin();
        search.last_tid = next->first;
        const Nanos used = account.active.contains(next->first) ? 0 : read_thread(account, next->second, false);
        if (used > 0) account.active.insert(next->first);
        search.sought -= used;
        --search.threads_left;
        if (search.threads_left > 0) continue;
        // What no living thread explains was spent by others after their last read.
        const Nanos of_others = std::max<Nanos>(std::min(search.sought, unexplained()), 0);
        account.explained += of_others;
        account.missed.report_thread_time(of_others);
    }
    if (search.threads_left > 0 || !search.totals) return;
    account.missed.report(*search.totals);
    search.totals.reset();
}

Nanos ProcSource::read_thread(ProcessAccount& account, ThreadAccount& thread, bool even_if_idle) {
    Nanos used = 1; // where the kernel does not say, every thread counts as running
    if (const auto counts = parse_schedstat(thread.files.schedstat.read())) {
        used = growth(thread.scheduler.cpu_time, counts->cpu_time);
        if (used == 0 && !even_if_idle) {
            for (ProcFile* const file : {&thread.files.schedstat, &thread.files.io, &thread.files.stat}) file->rest();
            return 0;
        }
        account.explained += used;
        share(metric::cpu, account, thread, used);
        sink_.add(metric::context_switches, {thread.task}, growth(thread.scheduler.switches, counts->switches));
    }
    if (const auto counts = parse_io(thread.files.io.read())) {
        const IoCounts fresh{growth(thread.io.operations, counts->operations), growth(thread.io.bytes, counts->bytes)};
        sink_.add(metric::io_ops, {thread.task}, fresh.operations);
        sink_.add(metric::io_bytes, {thread.task}, fresh.bytes);
        account.missed.add_io(fresh);
    } else if (metrics_.contains(metric::io_ops) && thread.thread->traced) {
        sink_.add(metric::io_ops, {thread.task}, 0, withheld);
        sink_.add(metric::io_bytes, {thread.task}, 0, withheld);
    }
    if (const auto status = thread_fault_requests_.empty() ? std::nullopt : parse_stat(thread.files.stat.read()))
        share(metric::page_faults, account, thread, growth(thread.faults, status->faults));
    return used;
}

void ProcSource::share(MetricId metric, const ProcessAccount& account, const ThreadAccount& thread,
                       std::int64_t amount) {
    sink_.add(metric, {thread.task}, amount);
    sink_.add(metric, {account.clock.task}, -amount);
}

} // namespace pleat
