#include "common/text/text.hpp"
#include "platforms/linux/probes/image.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

/// The time allowed for inspecting patches, in each collect() and when a process ends.
constexpr Nanos inspection_time = 150 * microsecond;
constexpr Nanos time_between_inspections = second / 2;
constexpr std::size_t most_names_in_notice = 20;
constexpr std::size_t series_in_step = 256;

} // namespace

void Image::add_thread(Thread& thread) {
    // The counts up to a fork belong to the parent thread, so the child does not report them.
    if (const auto inherited = threads_.add(thread))
        services_.reader.skip_inherited(plan().accumulators(), threads_.all().at(thread.tid), *inherited);
    if (traces_system_calls_) choose_resume_mode(thread);
}

void Image::remove_thread(Thread& thread, ProcessObserver::Ending ending) {
    const bool exits = ending == ProcessObserver::Ending::exit;
    ProbedThread& probed = threads_.all().at(thread.tid);
    if (exits) read_dying_siblings(thread);
    if (exits && threads_.size() == 1) inspect();
    const bool has_counts = probed.slot != 0 && !plan().accumulators().all().empty() && !leaving_;
    if (!read(probed, exits ? SlotReader::Occasion::exit : SlotReader::Occasion::other_ending) && has_counts &&
        !refused_) {
        marks_ |= partial;
        services_.sink.notice("the last counts of a process are missing: its memory went before they could be read");
    }
    threads_.remove(thread.tid);
    waiters_.erase(thread.tid);
}

/// A thread that does not end by its own call is being killed with all the others, or by another's exec. Some of them
/// may then not stop again while the memory is there.
void Image::read_dying_siblings(const Thread& thread) {
    if (siblings_read_ || thread.process->threads.size() == 1) return;
    if (const auto registers = get_registers(thread.tid); registers && registers->system_call().number == SYS_exit)
        return;
    siblings_read_ = true;
    inspect();
    for (const auto& [tid, sibling] : thread.process->threads)
        read(threads_.all().at(tid), SlotReader::Occasion::last_chance);
}

/// It may yield, and the process may leave meanwhile.
void Image::open_series(int pid) {
    const std::uint64_t version = plan().accumulators().version() + marks_;
    if (opened_versions_[pid] == version) return;
    const TaskId task = (*std::ranges::find(members_, pid, &Process::pid))->task;
    std::size_t opened = 0;
    for (auto accumulator = plan().accumulators().all().begin(); accumulator != plan().accumulators().all().end();) {
        const arch::Cell cell = accumulator->first;
        services_.reader.open(accumulator->second.key, task, accumulator->second.shown_marks() | marks_);
        ++accumulator;
        ++opened;
        if (opened % series_in_step != 0) continue;
        yield_if_due();
        if (!opened_versions_.contains(pid)) return;
        accumulator = plan().accumulators().all().upper_bound(cell);
    }
    opened_versions_[pid] = version;
}

void Image::open_thread_series(ProbedThread& probed) {
    const std::uint64_t version = plan().accumulators().version() + marks_;
    if (services_.thread_requests == 0 || probed.opened_version == version) return;
    for (const auto& [cell, accumulator] : plan().accumulators().all())
        services_.reader.open(accumulator.key, probed.thread->task, accumulator.shown_marks() | marks_);
    probed.opened_version = version;
}

bool Image::read(ProbedThread& probed, SlotReader::Occasion occasion) {
    if (occasion != SlotReader::Occasion::routine || !is_updating_ || is_late_) open_thread_series(probed);
    if (leaving_ || !services_.reader.read(plan().accumulators(), threads_, probed, occasion)) return false;
    if (probed.wait == ProbedThread::Wait::given_up) make_up_for_missed_wait(probed);
    return true;
}

void Image::mark_partial(const std::set<Accumulator::Key>& accumulators) {
    for (const Accumulator::Key key : accumulators) {
        for (const Process* const process : members_) services_.reader.open(key, process->task, partial);
        if (services_.thread_requests == 0) continue;
        for (const auto& [tid, probed] : threads_.all()) services_.reader.open(key, probed.thread->task, partial);
    }
}

void Image::inspect() {
    if (!is_active() || !threads_.data_memory() || plan().accumulators().all().empty() || now() < first_inspection_)
        return;
    Process& process = *members_.front();
    services_.tracer.refresh_modules(process);
    // A thread that has just mapped code waits for its probes.
    if (!is_updating_ && waiters_.empty() && !has_waiting_threads()) note_losses(patcher().bypassed(process.space));
    note_losses(patcher().inspect(process, inspected_, now() + inspection_time));
}

void Image::note_losses(const std::vector<Patcher::Loss>& losses) {
    std::map<std::string_view, std::vector<std::string>> procedures;
    std::set<Accumulator::Key> accumulators;
    for (const auto& [instance, cause] : losses) {
        if (!lost_.insert(instance).second) continue;
        outdate();
        std::set<Accumulator::Key> own = plan().accumulators_at(instance);
        if (own.empty()) continue;
        accumulators.merge(own);
        std::vector<std::string>& names = procedures[cause];
        if (names.size() < most_names_in_notice) names.push_back(plan().name_of(instance));
        if (names.size() == most_names_in_notice) names.back() = "others";
    }
    mark_partial(accumulators);
    for (const auto& [cause, names] : procedures)
        services_.sink.notice(fmt::format("calls of {} may be missing: {}", listed(names), cause));
}

/// The list of timers can be changed only while its thread does not run.
void Image::stop_abandoned_timers(ProbedThread& probed) {
    probed.has_abandoned_timers = false;
    services_.tracer.interrupt(*probed.thread, [weak = weak_from_this()](Thread& thread, const Registers&) {
        const auto image = weak.lock();
        if (!image || image->leaving_) return;
        ProbedThread& stopped = image->threads_.all().at(thread.tid);
        SlotReader::stop_abandoned_timers(image->threads_.slot(stopped), stopped);
    });
}

void Image::collect() {
    siblings_read_ = false;
    if (members_.empty()) return;
    if (inspected_ != FunctionInstance{} || now() >= next_inspection_) {
        inspect();
        next_inspection_ = now() + time_between_inspections;
    }
    for (const int tid : threads_.thread_ids()) {
        yield_if_due();
        const auto entry = threads_.all().find(tid);
        if (entry == threads_.all().end()) continue;
        ProbedThread& probed = entry->second;
        if (!read(probed, SlotReader::Occasion::routine)) continue;
        if (probed.has_abandoned_timers) stop_abandoned_timers(probed);
        if (probed.wait == ProbedThread::Wait::unanswered && futex_page())
            threads_.data_memory()->futex_page()->restart_listener();
    }
    if (members_.empty()) return;
    if (const Nanos time = now(); time - judged_ >= CostLimiter::shortest_judgement) {
        services_.limiter.judge(plan().accumulators(), threads_, time - judged_, thinning_);
        judged_ = time;
    }
    threads_.spare_descriptors();
    // Which accumulators are refused is known only at the end of an update.
    if (!is_updating_ || is_late_) open_all_series();
}

void Image::open_all_series() {
    for (const int pid : pids())
        if (std::ranges::count(members_, pid, &Process::pid) > 0) open_series(pid);
}

} // namespace pleat
