#include "platforms/linux/probes/clean_up.hpp"

#include "platforms/linux/probes/code_memory.hpp"
#include "platforms/linux/probes/slab.hpp"
#include "platforms/linux/sampling/unwinder.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <cstring>
#include <sys/syscall.h>
#include <ucontext.h>

namespace pleat {
namespace {

constexpr Nanos stop_patience = 2 * second;
constexpr Nanos first_run = 50 * microsecond;
constexpr Nanos longest_run = second;

/// Each page is tried, since the kernel lists an arena as one with any like mapping before it.
std::vector<Mapping> find_arenas(const Process& process) {
    std::vector<Mapping> arenas;
    for (const Mapping& mapping : process.space.mappings()) {
        if (!mapping.executable || process.space.module_at(mapping.begin)) continue;
        for (Address at = mapping.begin; at < mapping.end; at += PAGE_SIZE) {
            if (process.read_word(at) != RecordHead::arena_magic) continue;
            const Address size = process.read_word(at + offsetof(RecordHead, count)).value_or(0);
            if (size > 0 && size <= mapping.end - at) arenas.push_back({at, at + size});
        }
    }
    return arenas;
}

bool lies_in(const std::vector<Mapping>& mappings, Address address) {
    return std::ranges::any_of(mappings, [&](const Mapping& one) { return one.begin <= address && address < one.end; });
}

void restore_code(Standstill& standstill, const std::vector<Mapping>& arenas) {
    static_assert(sizeof(Site) == sizeof(RecordHead));
    const Process& process = standstill.process();
    std::vector<Site> sites;
    for (const Mapping& arena : arenas) {
        const x86::Code bytes = read_code(process, arena.begin, arena.end - arena.begin);
        for (std::size_t at = 0; at + sizeof(RecordHead) <= bytes.size(); at += sizeof(RecordHead)) {
            RecordHead head;
            std::memcpy(&head, &bytes[at], sizeof head);
            if (head.magic != RecordHead::sites_magic || head.count >= (bytes.size() - at) / sizeof(Site)) continue;
            sites.resize(sites.size() + head.count);
            std::memcpy(sites.data() + sites.size() - head.count, &bytes[at + sizeof head], head.count * sizeof(Site));
        }
    }
    // The records of a library that has been unloaded may point into whatever has taken its place.
    std::vector<Mapping> code = process.space.mappings();
    std::erase_if(code, [](const Mapping& mapping) { return !mapping.executable; });
    std::erase_if(sites, [&](const Site& site) { return !lies_in(code, site.address); });
    standstill.restore(sites);
}

/// Whether the unwind tables lead from the thread to its outermost frame without passing the signal frame.
bool is_left_over(const Position& position, Process& process, Unwinder& unwinder) {
    if (position.saved_at == 0) return false;
    const Unwinder::Trace trace = unwinder.unwind(process, KnownRegisters(registers_of(position.tid)));
    std::optional<FrameRule> rule;
    for (const Address at : trace.positions) {
        const LoadedModule* const loaded = process.space.module_at(at);
        rule = loaded ? loaded->module->frame_rule(at - loaded->bias) : std::nullopt;
        if (!rule) return false;
    }
    const Address context = position.saved_at - offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]);
    return rule && rule->registers.front().base == dwarf_register::none &&
           std::ranges::find(trace.frame_ends, context) == trace.frame_ends.end();
}

void unmap(Standstill& standstill, Mapping mapping) {
    standstill.errand().call(SYS_munmap, {mapping.begin, mapping.end - mapping.begin});
}

void unmap_slabs(Standstill& standstill) {
    const std::vector<Mapping> slabs = Slab::find_all(standstill.process());
    for (const Thread* const thread : standstill.threads())
        if (lies_in(slabs, standstill.gs_base(*thread))) standstill.set_gs_base(*thread, 0);
    for (const Mapping& slab : slabs) unmap(standstill, slab);
}

} // namespace

bool clean_up(Tracer& tracer, const Standstill::Members& members) {
    Unwinder unwinder(tracer);
    for (Nanos run = first_run; run < longest_run; run *= 2) {
        if (run > first_run) tracer.let_run(run);
        Standstill standstill(tracer, members, stop_patience);
        if (!standstill) return members().empty();
        standstill.refresh_mappings();
        // They are found anew each time, as the process may have become another program.
        const std::vector<Mapping> arenas = find_arenas(standstill.process());
        if (run == first_run) restore_code(standstill, arenas);
        const auto is_inside = [&](const Position& position) {
            return lies_in(arenas, position.pc) && !is_left_over(position, standstill.process(), unwinder);
        };
        if (std::ranges::any_of(standstill.positions(), is_inside)) continue;
        for (const Mapping& arena : arenas) unmap(standstill, arena);
        unmap_slabs(standstill);
        return true;
    }
    return false;
}

} // namespace pleat
