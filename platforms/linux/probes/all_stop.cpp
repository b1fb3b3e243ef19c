#include "platforms/linux/probes/all_stop.hpp"

#include "common/error.hpp"
#include "platforms/arch/signals.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <set>

namespace pleat {
namespace {

/// How far above the stack pointer a handler's frame is looked for.
constexpr Address deepest_handler = 512 << 10;
/// The time allowed for work in one pause. It grows with the number of threads, since stopping more of them costs more.
constexpr Nanos work_in_pause = millisecond;
constexpr Nanos work_for_each_thread = 50 * microsecond;

void sort_by_kind(std::vector<Site>& sites, bool reversed) {
    std::ranges::sort(sites, [&](const Site& a, const Site& b) {
        return a.kind != b.kind ? (a.kind < b.kind) != reversed : a.address < b.address;
    });
}

} // namespace

void let_run(Tracer& tracer, Nanos time) {
    if (in_fiber())
        sleep_for(time);
    else
        tracer.let_run(time);
}

AllStop::AllStop(Tracer& tracer, const Members& members, Nanos patience) : tracer_(tracer) {
    // One at a time, since a parent cannot stop before its vfork child has left.
    for (std::set<int> stopped;;) {
        const std::vector<int> pids = members();
        if (!std::ranges::all_of(pids, [&](int pid) { return tracer.find(pid) != nullptr; })) return;
        const auto next = std::ranges::find_if(pids, [&](int pid) { return !stopped.contains(pid); });
        if (next == pids.end()) {
            for (const int pid : pids) processes_.push_back(tracer.find(pid));
            if (!processes_.empty()) code_.emplace(process());
            deadline_ = now() + work_in_pause + work_for_each_thread * std::ssize(threads());
            return;
        }
        holds_.push_back(tracer.hold(*tracer.find(*next)));
        if (!tracer.await_all_stop(*next, patience) && tracer.find(*next)) return;
        stopped.insert(*next);
    }
}

std::vector<Thread*> AllStop::threads() const {
    std::vector<Thread*> all;
    for (Process* const process : processes_)
        for (auto& [tid, thread] : process->threads) all.push_back(&thread);
    return all;
}

RemoteSyscalls& AllStop::remote() {
    positions_.reset(); // the thread may take a signal
    return remote_ ? *remote_ : remote_.emplace(tracer_, process().threads.begin()->second);
}

std::vector<Position> AllStop::positions() {
    end_remote_syscalls();
    if (positions_) return *positions_;
    std::vector<Position> found;
    for (const Thread* const thread : threads()) {
        const Registers registers = registers_of(thread->tid);
        found.push_back({thread->tid, 0, registers.pc(), registers.sp()});
        add_signal_frames(*thread, registers.sp(), 0, found);
    }
    return positions_.emplace(std::move(found));
}

/// The frames of handlers that have returned may still lie in unused parts of the stack. Changing one does no harm.
void AllStop::add_signal_frames(const Thread& thread, Address sp, int depth, std::vector<Position>& found) const {
    const auto& mappings = process().space.mappings();
    const auto stack = std::ranges::upper_bound(mappings, sp, {}, &Mapping::end);
    if (stack == mappings.end() || stack->begin > sp || depth > 2) return;
    sp &= ~Address{7};
    std::vector<std::uint64_t> words(std::min(stack->end - sp, deepest_handler) / sizeof(Address));
    words.resize(process().read(sp, {reinterpret_cast<std::uint8_t*>(words.data()), words.size() * sizeof(Address)}) /
                 sizeof(Address));
    for (const arch::SignalFrame& frame : arch::find_signal_frames(sp, words)) {
        found.push_back({thread.tid, frame.pc_saved_at, frame.pc, frame.sp});
        // A handler on a stack of its own has interrupted code on another.
        if (frame.sp - sp >= words.size() * sizeof(Address)) add_signal_frames(thread, frame.sp, depth + 1, found);
    }
}

void AllStop::move(const Position& position, Address pc) {
    positions_.reset();
    if (position.saved_at != 0) return process().write(position.saved_at, bytes_of(pc));
    Registers registers = registers_of(position.tid);
    registers.set_pc(pc);
    set_registers(position.tid, registers);
}

Address AllStop::slot_pointer(const Thread& thread) {
    end_remote_syscalls();
    return registers_of(thread.tid).slot_pointer();
}

void AllStop::set_slot_pointer(const Thread& thread, Address base) {
    end_remote_syscalls();
    Registers registers = registers_of(thread.tid);
    registers.set_slot_pointer(base);
    set_registers(thread.tid, registers);
}

std::optional<Address> AllStop::jump_target(Address address) const {
    return arch::jump_target(address, read_code(process(), address, arch::jump_size));
}

/// One write for each page and kind of site, since a write costs far more than its bytes.
void AllStop::write_together(std::span<const Site> sites, std::string_view (Site::*bytes_of_site)() const) {
    while (!sites.empty()) {
        const Site& first = sites.front();
        const auto others = std::ranges::find_if(sites, [&](const Site& site) {
            return site.kind != first.kind || (site.address ^ first.address) & PAGE_MASK;
        });
        const std::span<const Site> group(sites.begin(), others);
        arch::Code bytes = group.size() == 1
                               ? arch::Code()
                               : read_code(process(), first.address, group.back().address - first.address);
        for (const Site& site : group) {
            const std::size_t at = site.address - first.address;
            if (at > bytes.size()) fail("its code cannot be read");
            bytes.replace(at, site.size, (site.*bytes_of_site)());
        }
        code_->forget();
        process().write(first.address, code_bytes(bytes));
        sites = sites.subspan(group.size());
    }
}

void AllStop::apply(std::vector<Site> sites) {
    sort_by_kind(sites, false);
    write_together(sites, &Site::written_bytes);
}

void AllStop::restore(std::vector<Site> sites) {
    std::set<Address> landings;
    for (const Site& site : sites)
        if (site.kind == Site::Kind::landing) landings.insert(site.address);
    for (const Position& position : landings.empty() ? std::vector<Position>() : positions()) {
        if (!landings.contains(position.pc)) continue;
        if (const auto target = jump_target(position.pc)) move(position, *target);
    }
    sort_by_kind(sites, true);
    write_together(sites, &Site::original_bytes);
}

} // namespace pleat
