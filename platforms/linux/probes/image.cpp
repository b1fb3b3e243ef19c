#include "platforms/linux/probes/image.hpp"

#include "common/error.hpp"
#include "platforms/linux/probes/clean_up.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/seccomp.hpp"
#include "platforms/linux/tracing/targets.hpp"

#include <fcntl.h>
#include <x86gprintrin.h>

namespace pleat {
namespace {

constexpr const char* needs_gs = "it uses the %gs register, which probes need";

bool hides_mappings(const Process& process) {
    const Descriptor maps(open(fmt::format("/proc/{}/maps", process.any_thread()).c_str(), O_RDONLY | O_CLOEXEC));
    return !maps && errno == EACCES;
}

} // namespace

Image::Image(ProbeServices& services, Process& process, bool has_run)
    : services_(services), plan_(Plan(services.sink, services.selection)), has_run_(has_run) {
    join(process);
}

Image::Image(const Image& parent, Process& process)
    : services_(parent.services_), plan_(parent.plan_), patcher_(parent.patcher_), routines_(parent.routines_),
      targets_(parent.targets_), unplanned_targets_(parent.unplanned_targets_), thinning_(parent.thinning_),
      filter_announced_(parent.filter_announced_), outdated_(parent.outdated_), refused_(parent.refused_),
      has_run_(true) {
    join(process);
    // The parent opens the series of the whole program.
    if (services_.process_requests == 0) opened_versions_[process.pid] = plan_->gauges().version();
    if (!parent.seats_.slab()) return;
    // This opens the child's memory, which must be done before it can drop its privileges.
    const Slab& slab = *parent.seats_.slab();
    try {
        targets_.write_all(process, slab);
    } catch (const Error&) {
        if (!refused_) refuse("it has forbidden tracing, which hides its counters; run pleat as root");
    }
    seats_.inherit(parent.seats_);
    waits_.set_way(refused_ ? Waits::Way::never : parent.waits_.way());
    seats_.spare_descriptors();
}

Image::~Image() {
    for (Process* const process : members_) process->leave_probe_code = nullptr;
}

void Image::join(Process& process) {
    members_.push_back(&process);
    process.leave_probe_code = [this](Address& pc, Address& sp) { patcher_->leave_probe_code(pc, sp); };
    for (auto& [tid, thread] : process.threads) add_thread(thread);
}

void Image::leave(Process& process) {
    open_series(process);
    opened_versions_.erase(process.pid);
    process.leave_probe_code = nullptr;
    std::erase(members_, &process);
}

std::vector<int> Image::pids() const {
    std::vector<int> ids;
    for (const Process* const process : members_) ids.push_back(process->pid);
    return ids;
}

void Image::update_plan() {
    std::vector<const Request*> requests;
    for (const auto& [id, request] : services_.requests)
        if (services_.sink.covers(request.focus, members_.front()->task)) requests.push_back(&request);
    plan_.edit().update(requests, members_.front()->space, patcher_.edit());
}

bool Image::update(Nanos patience) {
    if (members_.empty() || leaving_) return true;
    try {
        if (seats_.has_held_threads()) seats_.seat_held_threads();
    } catch (const Error& error) {
        refuse(error.what());
    }
    const Waits::Waiters waiting = answer_at_once(patience);
    if (members_.empty() || (waiting.empty() && !outdated_ && !is_behind())) return true;

    std::vector<Tracer::Hold> spinners;
    for (const auto& [tid, wanted] : waiting)
        if (const auto seat = seats_.all().find(tid);
            seat != seats_.all().end() && waits_.way() == Waits::Way::spinning)
            spinners.push_back(services_.tracer.hold(*seat->second.thread));
    try {
        if (!update_code(patience, waiting)) return members_.empty();
    } catch (const Error& error) {
        refuse(error.what());
    }
    outdated_ = false;
    if (refused_) mark_unmarked(partial | refused);
    plan_.edit().report_refusals();
    if (!members_.empty()) waits_.answer(waiting);
    if (std::ranges::any_of(waiting, [](const auto& entry) { return entry.second == WANT_LIBRARIES; }))
        loading_ = false;
    return true;
}

bool Image::update_code(Nanos patience, const Waits::Waiters& waiting) {
    // Everything that can be worked out while the program runs is.
    if (!services_.tracer.refresh_modules(*members_.front()) && !refused_ && hides_mappings(*members_.front()))
        refuse("it has forbidden tracing, which hides the libraries that it loads; run pleat as root");
    update_plan();
    if (refused_) return true;
    follow(waiting);
    const bool maps_hold = !has_run_ || (seats_.all().size() == 1 && waiting.size() == 1);
    if ((plan_->changed() || targets_.wants_to_grow()) && !stop_and_install(patience, maps_hold)) return false;
    if (seats_.slab() && !members_.empty()) note_targets(waiting);
    return true;
}

bool Image::stop_and_install(Nanos patience, bool maps_hold) {
    for (const LoadedModule& loaded : members_.front()->space.modules())
        if (loaded.executable && services_.selection.code_map(loaded)->landmarks().uses_gs()) fail(needs_gs);
    if (const Seccomp seccomp(members_.front()->threads.begin()->second); !seats_.slab() && !seccomp.known())
        fail("{}", seccomp.refusal());
    // What an earlier daemon has left, if it was killed, goes first. A slot that cannot go is simply replaced.
    const bool first_time = !seats_.slab();
    const bool inherits_slots =
        first_time && has_run_ && !Slab::find_all(*members_.front()).empty() && !clean_up(services_.tracer, members());
    Standstill standstill(services_.tracer, members(), patience);
    if (!standstill) return false;
    const auto has_gs = [&](const Thread* thread) { return standstill.gs_base(*thread) != 0; };
    if (first_time && !inherits_slots && std::ranges::any_of(standstill.threads(), has_gs)) fail(needs_gs);
    if (!maps_hold) {
        standstill.refresh_mappings();
        update_plan();
    }
    install(standstill);
    return true;
}

void Image::install(Standstill& standstill) {
    Plan& plan = plan_.edit();
    Patcher& patcher = patcher_.edit();
    const bool first_time = !seats_.slab();
    routines_ = patcher.routines(standstill);
    seats_.fit(standstill, plan.gauges().extent(), services_.loop, services_.ring);
    if (first_time) targets_.write_all(standstill.process(), *seats_.slab());
    if (targets_.wants_to_grow()) targets_.grow(standstill.errand(), standstill.process(), *seats_.slab());
    plan.inject_mpi_code(standstill);
    while (plan.changed()) {
        std::vector<Patcher::Failure> failures;
        patcher.apply(standstill, plan.take_changes(routines_), failures);
        plan.give_up(failures);
    }
    standstill.end_errand();
    choose_way_of_waiting(standstill, first_time);
    seats_.clear(plan.gauges().abandoned());
    if (patcher.settled()) plan.gauges().recycle();
    start_running_timers(standstill);
    if (!has_run_) loading_ = plan.watches_separate_loader();
    has_run_ = true;
}

/// A call that is under way when its timer goes in counts from now on.
void Image::start_running_timers(Standstill& standstill) {
    const std::set<x86::Cell> fresh = plan_.edit().gauges().take_new_timers();
    if (fresh.empty() || !has_run_) return;
    Process& process = standstill.process();
    for (const auto& [tid, seat] : seats_.all()) {
        const auto registers = get_registers(tid);
        if (!registers || seat.slot == 0) continue;
        const Unwinder::Trace trace = services_.unwinder.unwind(process, KnownRegisters(*registers));
        for (std::size_t frame = trace.frame_ends.size(); frame-- > 0;) {
            const LoadedModule* const loaded = process.space.module_at(trace.positions[frame]);
            const Address return_address_at = trace.frame_ends[frame] - sizeof(Address);
            const auto return_address = loaded ? process.read_word(return_address_at) : std::nullopt;
            if (!return_address) continue;
            for (const x86::Cell timer : plan_->timers_at(*loaded, trace.positions[frame]))
                if (fresh.contains(timer))
                    Meter::start_timer(seats_.slot(seat), timer, return_address_at, *return_address);
        }
    }
}

void Image::refuse(const std::string& reason) {
    refused_ = true;
    seats_.stop_growing();
    if (members_.empty()) return;
    waits_.set_way(Waits::Way::never);
    // A process that has been killed fails at everything, and is no news.
    if (has_ended(members_.front()->any_thread())) return;
    plan_.edit().gauges().mark_all(seats_.slab() ? partial : partial | refused);
    services_.sink.notice(fmt::format("cannot put probes into {}: {}", process_name(members_.front()->pid), reason));
}

void Image::mark_unmarked(Marks marks) {
    const auto is_unmarked = [](const auto& entry) { return (entry.second.marks & partial) == 0; };
    if (std::ranges::none_of(plan_->gauges().all(), is_unmarked)) return;
    Gauges& gauges = plan_.edit().gauges();
    for (const auto& entry : gauges.all())
        if (is_unmarked(entry)) gauges.mark(gauges.at(entry.second.key), marks);
}

void Image::run_at_calls(const Module& module, const x86::Code& code) {
    update_plan();
    plan_.edit().run_at_calls(module, code);
}

bool Image::begin_leaving() {
    leaving_ = true;
    seats_.stop_growing();
    waits_.set_way(Waits::Way::never);
    return seats_.slab() != nullptr;
}

void Image::prepare_unwinding(Thread& thread) {
    const auto registers = get_registers(thread.tid);
    const Seat& seat = seats_.all().at(thread.tid);
    if (!registers || seat.slot == 0) return;
    Address original = registers->rip, depth = 0;
    patcher_->leave_probe_code(original, depth);
    if (original == registers->rip) return;
    static_assert(SLOT_SIGNAL_FDE == SLOT_SIGNAL_PC + 8 && SLOT_UNWIND_TABLE == SLOT_SIGNAL_FDE + 8);
    const x86::UnwindTable table = x86::unwind_table(registers->rip, original, depth);
    const std::array<Address, 2> words{registers->rip, seat.slot + SLOT_UNWIND_TABLE + table.entry_at};
    seats_.slot(seat).write(SLOT_SIGNAL_PC, code_bytes(x86::little_endian(words) + table.bytes));
}

bool Image::absorbs_fault(Thread& thread) {
    constexpr std::string_view rdtsc = "\x0f\x31";
    auto registers = get_registers(thread.tid);
    if (!registers || !patcher_->is_probe_code(registers->rip)) return false;
    Address original = registers->rip, sp = 0;
    patcher_->leave_probe_code(original, sp);
    if (read_code(*thread.process, registers->rip, rdtsc.size()) != rdtsc || (sp == 0 && original != registers->rip))
        return false;
    const std::uint64_t stamp = __rdtsc();
    registers->rax = stamp & UINT32_MAX;
    registers->rdx = stamp >> 32;
    registers->rip += rdtsc.size();
    set_registers(thread.tid, *registers);
    plan_.edit().give_up_timers("its process has turned off the time-stamp counter, as strict seccomp does");
    return true;
}

} // namespace pleat
