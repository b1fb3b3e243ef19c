#include "platforms/linux/probes/clean_up.hpp"

#include "platforms/arch/signals.hpp"
#include "platforms/linux/probes/code_memory.hpp"
#include "platforms/linux/probes/data_memory.hpp"
#include "platforms/linux/tracing/ptrace.hpp"
#include "platforms/linux/unwinding/unwinder.hpp"

#include <deque>
#include <sys/syscall.h>

namespace pleat {
namespace {

using Condition = PatchRecord::Condition;

constexpr Nanos stop_patience = 200 * millisecond;
/// For how long a process that does not stop is tried again, and how often.
constexpr Nanos total_patience = 2 * second;
constexpr Nanos retry_interval = 20 * millisecond;
/// Threads get ever longer to leave the probes' code.
constexpr Nanos first_run = 50 * microsecond;
constexpr Nanos longest_run = second;
/// Each of these takes well under a millisecond.
constexpr std::size_t records_in_step = 32;
constexpr std::size_t bytes_in_read = 256 << 10;
constexpr Address bytes_in_unmap = 2 << 20;

bool lies_in(const std::vector<Mapping>& mappings, Address address) {
    return std::ranges::any_of(mappings, [&](const Mapping& one) { return one.begin <= address && address < one.end; });
}

/// Whether the unwind tables lead from the thread to its outermost frame without passing the signal frame.
bool is_left_over(const Position& position, Process& process, Unwinder& unwinder) {
    if (position.saved_at == 0) return false;
    const Unwinder::Trace trace = unwinder.unwind(process, KnownRegisters(registers_of(position.tid)));
    const Address context = arch::handler_frame_end(position.saved_at);
    return trace.complete && trace.by_unwind_tables &&
           std::ranges::find(trace.frame_ends, context) == trace.frame_ends.end();
}

void unmap(AllStop& all_stop, Mapping mapping) {
    all_stop.remote().call(SYS_munmap, {mapping.begin, mapping.end - mapping.begin});
}

void unmap_data_memory(AllStop& all_stop) {
    const std::vector<Mapping> data_mappings = DataMemory::find_all(all_stop.process());
    for (const Thread* const thread : all_stop.threads())
        if (lies_in(data_mappings, all_stop.slot_pointer(*thread))) all_stop.set_slot_pointer(*thread, 0);
    for (const Mapping& data_memory : data_mappings) unmap(all_stop, data_memory);
}

class CleanUp {
public:
    CleanUp(Tracer& tracer, const AllStop::Members& members) : tracer_(tracer), members_(members) {}

    /// Finds the arenas and their patch records. The process need not be stopped.
    void read_records() {
        if (Process* const process = owner()) tracer_.refresh_modules(*process);
        for (const Mapping& mapping : owner() ? owner()->space.mappings() : std::vector<Mapping>())
            if (mapping.executable && owner() && !owner()->space.module_at(mapping.begin)) find_arenas(mapping);
        for (const Mapping& arena : arenas_) read_records(arena);
    }

    /// Returns false if the process does not stop.
    bool remove() {
        while (stage_ != Stage::done) {
            const std::optional<Nanos> rest = pause();
            if (members_().empty()) return true;
            if (!rest) return false;
            if (stage_ != Stage::done) let_run(tracer_, *rest);
        }
        return !is_hooked_;
    }

private:
    /// Puns go first, since they take in the bytes of other sites.
    enum class Stage : std::uint8_t { puns, jumps, threads, arenas, data_mappings, done };

    Process* owner() const {
        const std::vector<int> pids = members_();
        return pids.empty() ? nullptr : tracer_.find(pids.front());
    }

    /// Each page is tried, since the kernel lists an arena as one with any like mapping before it.
    void find_arenas(Mapping mapping) {
        for (Address at = mapping.begin; at < mapping.end; at += PAGE_SIZE) {
            yield_if_due();
            const Process* const process = owner();
            if (!process || process->read_word(at) != ArenaHead::expected_magic) continue;
            const Address size = process->read_word(at + offsetof(ArenaHead, size)).value_or(0);
            // It may span several mappings, if another has changed the rights of some pages.
            if (size == 0 || !process->read_word(at + size - sizeof(Address))) continue;
            arenas_.push_back({at, at + size});
            at += (size - 1) & PAGE_MASK;
        }
    }

    void read_records(Mapping arena) {
        arch::Code bytes;
        bytes.reserve(arena.end - arena.begin);
        for (Address at = arena.begin; at < arena.end && at == arena.begin + bytes.size(); at += bytes_in_read) {
            yield_if_due();
            if (owner()) bytes += read_code(*owner(), at, std::min<Address>(bytes_in_read, arena.end - at));
        }
        for (std::size_t at = 0; at < bytes.size();) {
            yield_if_due();
            auto record = PatchRecord::decode(arena.begin + at, std::string_view(bytes).substr(at));
            at += record ? record->size() : PatchRecord::alignment;
            if (!record) continue;
            for (const Site& site : record->sites)
                if (site.kind == Site::Kind::pun && !record->code_was_changed) puns_.emplace(site.address, site);
            records_.push_back(std::move(*record));
        }
    }

    /// Stops the process and does some of the work. Returns how long it is to run before the next pause, or nothing to
    /// give up.
    std::optional<Nanos> pause() {
        AllStop all_stop(tracer_, members_, stop_patience);
        if (!all_stop) return now() - last_stop_ < total_patience ? std::optional(retry_interval) : std::nullopt;
        last_stop_ = now();
        do {
            if (step(all_stop)) continue;
            run_ *= 2;
            return run_ < longest_run ? std::optional(run_) : std::nullopt;
        } while (stage_ != Stage::done && !all_stop.is_overdue());
        return time_between_pauses;
    }

    /// Returns false if a thread must run first.
    bool step(AllStop& all_stop) {
        switch (stage_) {
        case Stage::puns: restore_pun(all_stop); break;
        case Stage::jumps: restore_jumps(all_stop); break;
        case Stage::threads:
            if (has_thread_inside(all_stop)) return false;
            leave_kept_records(all_stop.process());
            stage_ = Stage::arenas;
            break;
        case Stage::arenas: unmap_some(all_stop); break;
        default:
            if (!is_hooked_) unmap_data_memory(all_stop);
            stage_ = Stage::done;
        }
        return true;
    }

    void restore_pun(AllStop& all_stop) {
        if (puns_.empty()) {
            stage_ = Stage::jumps;
            return;
        }
        const Site pun = puns_.extract(puns_.begin()).mapped();
        if (pun.state(all_stop.code()) == Site::State::patched) all_stop.restore({pun});
    }

    void restore_jumps(AllStop& all_stop) {
        std::vector<Site> sites;
        for (std::size_t count = 0; count < records_in_step && !records_.empty(); ++count) {
            PatchRecord& record = records_.front();
            std::ranges::copy(record.removable_sites(all_stop.code()), std::back_inserter(sites));
            if (record.condition(all_stop.code()) >= Condition::overwritten)
                kept_.push_back(std::move(record));
            else
                removed_.push_back(record.address);
            records_.pop_front();
        }
        all_stop.restore(std::move(sites));
        if (records_.empty()) stage_ = Stage::threads;
    }

    bool has_thread_inside(AllStop& all_stop) {
        all_stop.refresh_mappings(); // for the stacks
        return std::ranges::any_of(all_stop.positions(), [&](const Position& position) {
            return lies_in(arenas_, position.pc) && !is_left_over(position, all_stop.process(), unwinder_);
        });
    }

    /// Makes the trampolines that must stay skip their hooks, and keeps their arenas from being unmapped.
    void leave_kept_records(const Process& process) {
        for (PatchRecord& record : kept_) {
            is_hooked_ |= record.code_was_changed;
            if (record.code_was_changed) continue;
            record.disarm();
            process.write(record.address, code_bytes(record.encode()));
        }
        std::erase_if(arenas_, [&](const Mapping& arena) {
            return std::ranges::any_of(kept_, [&](const PatchRecord& record) {
                return is_hooked_ || record.has_far_jumps() || lies_in({arena}, record.address);
            });
        });
        if (kept_.empty()) removed_.clear();
    }

    /// Unmap from the top down, so that what remains still starts with the header of an arena.
    void unmap_some(AllStop& all_stop) {
        const Process& process = all_stop.process();
        if (!removed_.empty()) {
            // Erase the record if its arena stays mapped, or a later daemon would take it for a live patch.
            if (!lies_in(arenas_, removed_.back())) process.write(removed_.back(), bytes_of(Address{0}));
            return removed_.pop_back();
        }
        if (arenas_.empty()) {
            stage_ = Stage::data_mappings;
            return;
        }
        Mapping& arena = arenas_.back();
        const Address kept_size = (arena.end - arena.begin - 1) & -bytes_in_unmap;
        if (kept_size != 0) process.write(arena.begin + offsetof(ArenaHead, size), bytes_of(kept_size));
        unmap(all_stop, {arena.begin + kept_size, arena.end});
        arena.end = arena.begin + kept_size;
        if (kept_size == 0) arenas_.pop_back();
    }

    Tracer& tracer_;
    const AllStop::Members& members_;
    Unwinder unwinder_{tracer_};
    std::vector<Mapping> arenas_;
    std::multimap<Address, Site> puns_;
    std::deque<PatchRecord> records_; ///< those whose jumps are still in
    std::vector<PatchRecord> kept_;
    std::vector<Address> removed_;
    Stage stage_ = Stage::puns;
    Nanos last_stop_ = now();
    Nanos run_ = first_run;
    bool is_hooked_ = false;
};

} // namespace

bool clean_up(Tracer& tracer, const AllStop::Members& members) {
    CleanUp job(tracer, members);
    job.read_records();
    return job.remove();
}

} // namespace pleat
