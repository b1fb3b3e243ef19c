#include "platforms/linux/probes/image.hpp"

#include "common/error.hpp"
#include "platforms/linux/probes/clean_up.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/targets.hpp"

#include <fcntl.h>
#include <x86gprintrin.h>

namespace pleat {
namespace {

constexpr std::size_t known_table_entries = std::size_t{1} << KNOWN_BITS;
constexpr Address not_followed = Address{1} << 63;

constexpr const char* needs_gs = "it uses the %gs register, which probes need";

bool hides_mappings(const Process& process) {
    const Descriptor maps(open(fmt::format("/proc/{}/maps", process.any_thread()).c_str(), O_RDONLY | O_CLOEXEC));
    return !maps && errno == EACCES;
}

} // namespace

Image::Image(ProbeServices& services, Process& process, bool has_run)
    : services_(services), plan_(services.sink, services.selection),
      seats_(services.tracer, services.loop, services.ring), has_run_(has_run) {
    join(process);
}

Image::Image(const Image& parent, Process& process)
    : services_(parent.services_), plan_(parent.plan_), patcher_(parent.patcher_),
      seats_(services_.tracer, services_.loop, services_.ring), routines_(parent.routines_),
      known_targets_(parent.known_targets_), thinning_(parent.thinning_), refused_(parent.refused_), has_run_(true) {
    seats_.share_slab(parent.seats_);
    join(process);
}

Image::~Image() {
    for (Process* const process : members_) process->leave_probe_code = nullptr;
}

void Image::join(Process& process) {
    members_.push_back(&process);
    process.leave_probe_code = [this](Address& pc, Address& sp) { patcher_.leave_probe_code(pc, sp); };
    for (auto& [tid, thread] : process.threads) add_thread(thread, nullptr);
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

void Image::add_thread(Thread& thread, Image* maker) {
    // What the maker has counted up to the fork is its own.
    Seat* const origin = maker ? maker->seats_.maker_of(thread) : nullptr;
    if (origin) maker->read(*origin);
    seats_.add(thread, origin);
    if (refused_) seats_.release_unseated();
}

void Image::remove_thread(Thread& thread, ProcessObserver::Ending ending) {
    Seat& seat = seats_.all().at(thread.tid);
    if (ending == ProcessObserver::Ending::exit) Meter::mark_abandoned(plan_.gauges(), seat);
    read(seat);
    seats_.remove(thread.tid);
}

bool Image::has_unseated_threads() const { return seats_.has_slab() && !refused_ && !seats_.fit(0); }

/// A vfork child goes on without its probes: they need its maker stopped, who waits for it.
Seats::Waiters Image::patient_waiters() {
    // One that has borrowed its maker's slot waits in that.
    const bool borrowed = has_unseated_threads() && std::ranges::any_of(seats_.all(), [](const auto& entry) {
                              return !entry.second.index && entry.second.thread->process->suspends_maker;
                          });
    Seats::Waiters patient, hurried;
    for (const auto& waiter : seats_.waiters())
        (borrowed || seats_.all().at(waiter.first).thread->process->suspends_maker ? hurried : patient).insert(waiter);
    seats_.wake(hurried);
    return patient;
}

void Image::update_plan() {
    std::vector<const Request*> requests;
    for (const auto& [id, request] : services_.requests)
        if (services_.sink.covers(request.focus, members_.front()->task)) requests.push_back(&request);
    plan_.update(requests, members_.front()->space, patcher_);
}

bool Image::update(Nanos patience) {
    if (members_.empty() || leaving_) return true;
    const Seats::Waiters waiting = patient_waiters();

    // Everything that can be worked out while the program runs is.
    if (!services_.tracer.refresh_modules(*members_.front()) && !refused_ && hides_mappings(*members_.front()))
        refuse("it has forbidden tracing, which hides the libraries that it loads; run pleat as root");
    update_plan();
    for (const auto& [tid, target] : waiting)
        if (target != 0) plan_.follow(*members_.front(), target);
    try {
        if (!refused_ && (plan_.changed() || has_unseated_threads()) &&
            !stop_and_install(patience, !has_run_ || (seats_.all().size() == 1 && waiting.size() == 1)))
            return members_.empty();
        if (plan_.take_forgotten()) forget_targets();
        for (const auto& [tid, target] : waiting)
            if (target != 0 && !members_.empty()) note_target(target);
    } catch (const Error& error) {
        refuse(error.what());
    }
    if (refused_) plan_.gauges().mark_all(partial);
    plan_.report_refusals();
    seats_.wake(waiting);
    if (std::ranges::any_of(waiting, [](const auto& entry) { return entry.second == 0; })) loading_ = false;
    return true;
}

bool Image::stop_and_install(Nanos patience, bool maps_hold) {
    for (const LoadedModule& loaded : members_.front()->space.modules())
        if (loaded.executable && services_.selection.code_map(loaded)->landmarks().uses_gs()) fail(needs_gs);
    // What an earlier daemon has left, if it was killed, goes first. A slot that cannot go is simply replaced.
    const bool first_time = !seats_.has_slab();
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
    routines_ = patcher_.routines(standstill);
    if (!seats_.fit(plan_.gauges().extent())) seats_.move_to_new_slab(standstill, plan_.gauges().extent());
    while (plan_.changed()) {
        std::vector<Patcher::Failure> failures;
        patcher_.apply(standstill, plan_.take_changes(routines_), failures);
        plan_.give_up(failures);
    }
    standstill.end_errand();
    seats_.clear(plan_.gauges().abandoned());
    if (patcher_.settled()) plan_.gauges().recycle();
    start_running_timers(standstill);
    if (!std::exchange(has_run_, true)) loading_ = plan_.watches_separate_loader();
}

/// A call that is under way when its timer goes in counts from now on.
void Image::start_running_timers(Standstill& standstill) {
    const std::set<x86::Cell> fresh = plan_.gauges().take_new_timers();
    if (fresh.empty() || !has_run_) return;
    Process& process = standstill.process();
    for (const auto& [tid, seat] : seats_.all()) {
        const auto registers = get_registers(tid);
        if (!registers) continue;
        const Unwinder::Trace trace = services_.unwinder.unwind(process, KnownRegisters(*registers));
        for (std::size_t frame = trace.frame_ends.size(); frame-- > 0;) {
            const LoadedModule* const loaded = process.space.module_at(trace.positions[frame]);
            const Address return_address_at = trace.frame_ends[frame] - sizeof(Address);
            const auto return_address = loaded ? process.read_word(return_address_at) : std::nullopt;
            if (!return_address) continue;
            for (const x86::Cell timer : plan_.timers_at(*loaded, trace.positions[frame]))
                if (fresh.contains(timer)) Meter::start_timer(seat.slot, timer, return_address_at, *return_address);
        }
    }
}

void Image::refuse(const std::string& reason) {
    refused_ = true;
    seats_.release_unseated();
    // A process that has been killed fails at everything, and is no news.
    if (members_.empty() || has_ended(members_.front()->any_thread())) return;
    plan_.gauges().mark_all(partial);
    services_.sink.notice(fmt::format("cannot put probes into {}: {}", process_name(members_.front()->pid), reason));
}

void Image::run_at_calls(const Module& module, const x86::Code& code) {
    update_plan();
    plan_.run_at_calls(module, code);
}

bool Image::begin_leaving() {
    leaving_ = true;
    seats_.close();
    return seats_.has_slab();
}

void Image::forget_targets() {
    for (const auto& [index, entry] : std::exchange(known_targets_, {}))
        members_.front()->write(routines_ + x86::routines().size() + index * sizeof(Address), bytes_of(Address{0}));
}

void Image::note_target(Address target) {
    if (known_targets_.size() > known_table_entries / 2) forget_targets();
    std::size_t index = static_cast<std::uint32_t>(target * KNOWN_FACTOR) >> (32 - KNOWN_BITS);
    while (known_targets_.contains(index) && known_targets_[index] != target) index = (index + 1) % known_table_entries;
    known_targets_[index] = target;
    const Address entry = plan_.follows(target) && !refused_ ? target : target | not_followed;
    members_.front()->write(routines_ + x86::routines().size() + index * sizeof(Address), bytes_of(entry));
}

void Image::prepare_unwinding(Thread& thread) {
    const auto registers = get_registers(thread.tid);
    const Seat& seat = seats_.all().at(thread.tid);
    if (!registers || !seat.index) return;
    Address original = registers->rip, depth = 0;
    patcher_.leave_probe_code(original, depth);
    if (original == registers->rip) return;
    const x86::UnwindTable table = x86::unwind_table(registers->rip, original, depth);
    std::ranges::copy(table.bytes, seat.slot.bytes().begin() + SLOT_UNWIND_TABLE);
    seat.slot.at(SLOT_SIGNAL_FDE) = registers->gs_base + SLOT_UNWIND_TABLE + table.entry_at;
    seat.slot.at(SLOT_SIGNAL_PC) = registers->rip;
}

bool Image::absorbs_fault(Thread& thread) {
    constexpr std::string_view rdtsc = "\x0f\x31";
    auto registers = get_registers(thread.tid);
    if (!registers || !patcher_.is_probe_code(registers->rip)) return false;
    Address original = registers->rip, sp = 0;
    patcher_.leave_probe_code(original, sp);
    if (read_code(*thread.process, registers->rip, rdtsc.size()) != rdtsc || (sp == 0 && original != registers->rip))
        return false;
    const std::uint64_t stamp = __rdtsc();
    registers->rax = stamp & UINT32_MAX;
    registers->rdx = stamp >> 32;
    registers->rip += rdtsc.size();
    set_registers(thread.tid, *registers);
    plan_.give_up_timers("its process has turned off the time-stamp counter, as strict seccomp does");
    return true;
}

void Image::open_series(Process& process) {
    if (std::exchange(opened_versions_[process.pid], plan_.gauges().version()) != plan_.gauges().version())
        services_.meter.open(plan_.gauges(), process.task);
}

void Image::read(Seat& seat) {
    if (services_.thread_requests > 0 &&
        std::exchange(seat.opened_version, plan_.gauges().version()) != plan_.gauges().version())
        services_.meter.open(plan_.gauges(), seat.thread->task);
    services_.meter.read(plan_.gauges(), seat);
}

void Image::collect() {
    for (Process* const process : members_) open_series(*process);
    for (auto& [tid, seat] : seats_.all()) read(seat);
    if (const Nanos time = now(); time - judged_ >= CostLimiter::shortest_judgement)
        services_.limiter.judge(plan_.gauges(), seats_, time - std::exchange(judged_, time), thinning_);
}

} // namespace pleat
