#include "platforms/linux/probes/image.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>

namespace pleat {

void Image::add_thread(Thread& thread) {
    // What the maker has counted up to a fork is its own.
    if (const auto inherited = seats_.add(thread))
        services_.meter.pass_over(plan_->gauges(), seats_.all().at(thread.tid), *inherited);
}

void Image::remove_thread(Thread& thread, ProcessObserver::Ending ending) {
    const bool exits = ending == ProcessObserver::Ending::exit;
    Seat& seat = seats_.all().at(thread.tid);
    if (exits) read_dying_siblings(thread);
    const bool has_counts = seat.slot != 0 && !plan_->gauges().all().empty();
    if (!read(seat, exits ? Meter::Occasion::exit : Meter::Occasion::other_ending) && has_counts && !refused_) {
        mark_unmarked(partial);
        services_.sink.notice("the last counts of a process are missing: its memory went before they could be read");
    }
    seats_.remove(thread.tid);
}

/// A thread that does not end by its own call is being killed with all the others, or by another's exec. Some of them
/// may then not stop again while the memory is there.
void Image::read_dying_siblings(const Thread& thread) {
    if (siblings_read_ || thread.process->threads.size() == 1) return;
    if (const auto registers = get_registers(thread.tid); registers && registers->orig_rax == SYS_exit) return;
    siblings_read_ = true;
    for (const auto& [tid, sibling] : thread.process->threads) read(seats_.all().at(tid), Meter::Occasion::last_chance);
}

void Image::read_last_counts() {
    for (auto& [tid, seat] : seats_.all()) read(seat, Meter::Occasion::last_chance);
}

void Image::open_series(Process& process) {
    std::uint64_t& opened = opened_versions_[process.pid];
    if (opened != plan_->gauges().version()) services_.meter.open(plan_->gauges(), process.task);
    opened = plan_->gauges().version();
}

bool Image::read(Seat& seat, Meter::Occasion occasion) {
    const Gauges& gauges = plan_->gauges();
    if (services_.thread_requests > 0 && seat.opened_version != gauges.version()) {
        services_.meter.open(gauges, seat.thread->task);
        seat.opened_version = gauges.version();
    }
    if (!services_.meter.read(gauges, seats_, seat, occasion)) return false;
    if (seat.wait == Seat::Wait::given_up) make_up_for_missed_wait(seat);
    return true;
}

/// The list of timers can be changed only while its thread does not run.
void Image::stop_abandoned_timers(Seat& seat) {
    seat.has_abandoned_timers = false;
    services_.tracer.interrupt(*seat.thread, [weak = weak_from_this()](Thread& thread, const Registers&) {
        const auto image = weak.lock();
        if (!image || image->leaving_) return;
        Seat& stopped = image->seats_.all().at(thread.tid);
        Meter::stop_abandoned_timers(image->seats_.slot(stopped), stopped);
    });
}

void Image::collect() {
    siblings_read_ = false;
    for (Process* const process : members_) open_series(*process);
    for (auto& [tid, seat] : seats_.all()) {
        if (!read(seat, Meter::Occasion::routine)) continue;
        if (seat.has_abandoned_timers) stop_abandoned_timers(seat);
        if (seat.wait == Seat::Wait::unanswered && bell()) seats_.slab()->bell()->listen_anew();
    }
    if (const Nanos time = now(); time - judged_ >= CostLimiter::shortest_judgement) {
        services_.limiter.judge(plan_->gauges(), seats_, time - judged_, thinning_);
        judged_ = time;
    }
    seats_.spare_descriptors();
}

} // namespace pleat
