#include "platforms/linux/probes/image.hpp"

#include "common/error.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/tracing/targets.hpp"

namespace pleat {
namespace {

/// A forked child is not inspected until it is this old. For one that ends sooner, that would be much of its cost.
constexpr Nanos brief_life = 10 * millisecond;

} // namespace

Image::Image(ProbeServices& services, Process& process, bool has_run)
    : services_(services), probes_({Plan(services.sink.metrics(), services.selection), {}}), has_run_(has_run) {
    join(process);
}

Image::Image(const Image& parent, Process& process)
    : services_(parent.services_), probes_(parent.probes_), routines_(parent.routines_), targets_(parent.targets_),
      unplanned_targets_(parent.unplanned_targets_), lost_(parent.lost_), watches_clones_(parent.watches_clones_),
      lacks_time_stamps_(parent.lacks_time_stamps_), outdated_(parent.outdated_ || parent.is_updating_),
      thinning_(parent.thinning_), marks_(parent.marks_), first_inspection_(now() + brief_life),
      filter_announced_(parent.filter_announced_), has_unfollowed_(parent.is_updating_),
      traces_system_calls_(parent.traces_system_calls_), refused_(parent.refused_), has_run_(true) {
    join(process);
    // The parent opens the series of the whole program.
    if (services_.process_requests == 0) opened_versions_[process.pid] = plan().accumulators().version() + marks_;
    if (!parent.threads_.data_memory()) return;
    // This opens the child's memory, which must be done before it can drop its privileges.
    const DataMemory& data_memory = *parent.threads_.data_memory();
    try {
        targets_.write_all(process, data_memory);
    } catch (const Error&) {
        if (!refused_) refuse("it has forbidden tracing, which hides its counters; run pleat as root");
    }
    threads_.inherit(parent.threads_);
    rendezvous_.set_mode(refused_ ? Rendezvous::Mode::never : parent.rendezvous_.mode());
    threads_.spare_descriptors();
}

Image::~Image() {
    for (Process* const process : members_) process->leave_probe_code = nullptr;
}

void Image::join(Process& process) {
    members_.push_back(&process);
    process.leave_probe_code = [this](Address& pc, Address& sp) { patcher().leave_probe_code(pc, sp); };
    for (auto& [tid, thread] : process.threads) add_thread(thread);
}

void Image::leave(Process& process) {
    const Yielding yielding(false);
    open_series(process.pid);
    opened_versions_.erase(process.pid);
    process.leave_probe_code = nullptr;
    std::erase(members_, &process);
}

std::vector<int> Image::pids() const {
    std::vector<int> ids;
    for (const Process* const process : members_) ids.push_back(process->pid);
    return ids;
}

void Image::hold_until_updated() { hold_ = services_.tracer.hold(*members_.front()); }

void Image::watch_untraced_clones() {
    if (watches_clones_) return;
    watches_clones_ = true;
    outdate();
    traces_system_calls_ = has_run_;
}

void Image::choose_resume_mode(Thread& thread) {
    services_.tracer.set_resume_mode(thread, traces_system_calls_ ? ResumeMode::to_system_call : ResumeMode::run);
    // A running thread must be stopped once for the new resume mode to take effect.
    if (traces_system_calls_) services_.tracer.interrupt(thread, [](Thread&, const Registers&) {});
}

/// Where no probe would announce an untraced clone, it can only be found among all the system calls.
void Image::choose_resume_modes() {
    const bool is_needed = watches_clones_ && (refused_ || plan().points().misses_system_calls());
    if (is_needed == traces_system_calls_) return;
    traces_system_calls_ = is_needed;
    for (auto& [tid, probed] : threads_.all()) choose_resume_mode(*probed.thread);
}

void Image::refuse(const std::string& reason) {
    refused_ = true;
    threads_.stop_growing();
    if (members_.empty()) return;
    rendezvous_.set_mode(Rendezvous::Mode::never);
    choose_resume_modes();
    // Every operation fails on a killed process, so the failure is not reported.
    if (has_ended(members_.front()->any_thread())) return;
    marks_ |= partial | refused;
    if (watches_clones_ && services_.requests.empty()) return;
    services_.sink.notice(fmt::format("cannot put probes into {}: {}", process_name(members_.front()->pid), reason));
}

void Image::run_at_calls(const Module& module, const arch::Code& code) {
    at_calls_[&module] = code;
    outdate();
}

std::size_t Image::functions_without_code(const Module& module) const {
    return refused_ || members_.empty() ? module.functions().size() : plan().points().functions_without_probes(module);
}

bool Image::begin_leaving() {
    // The probes come out a few at a time, and what the others count meanwhile would be only a part.
    inspect();
    for (auto& [tid, probed] : threads_.all()) read(probed, SlotReader::Occasion::other_ending);
    leaving_ = true;
    threads_.stop_growing();
    rendezvous_.set_mode(Rendezvous::Mode::never);
    waiters_.clear();
    hold_ = nullptr;
    return has_changed_code();
}

void Image::release() {
    wait_until([this] { return !is_updating_; });
    probes_.release();
}

void Image::prepare_unwinding(Thread& thread) {
    const auto registers = get_registers(thread.tid);
    const ProbedThread& probed = threads_.all().at(thread.tid);
    if (!registers || probed.slot == 0) return;
    Address original = registers->pc(), depth = 0;
    patcher().leave_probe_code(original, depth);
    if (original == registers->pc()) return;
    static_assert(SLOT_SIGNAL_FDE == SLOT_SIGNAL_PC + 8 && SLOT_UNWIND_TABLE == SLOT_SIGNAL_FDE + 8);
    const arch::UnwindTable table = arch::unwind_table(registers->pc(), original, depth);
    const std::array<Address, 2> words{registers->pc(), probed.slot + SLOT_UNWIND_TABLE + table.entry_at};
    threads_.slot(probed).write(SLOT_SIGNAL_PC, code_bytes(arch::little_endian(words) + table.bytes));
}

bool Image::absorbs_fault(Thread& thread) {
    const std::string_view reading = arch::time_stamp_instruction;
    auto registers = get_registers(thread.tid);
    if (!registers || !patcher().is_probe_code(registers->pc())) return false;
    Address original = registers->pc(), sp = 0;
    patcher().leave_probe_code(original, sp);
    if (read_code(*thread.process, registers->pc(), reading.size()) != reading ||
        (sp == 0 && original != registers->pc()))
        return false;
    arch::emulate_time_stamp(*registers);
    set_registers(thread.tid, *registers);
    if (!lacks_time_stamps_) outdate();
    lacks_time_stamps_ = true;
    return true;
}

} // namespace pleat
