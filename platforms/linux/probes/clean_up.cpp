#include "platforms/linux/probes/clean_up.hpp"

#include "platforms/linux/probes/code_memory.hpp"
#include "platforms/linux/probes/slab.hpp"

#include <cstring>
#include <sys/syscall.h>
#include <thread>

namespace pleat {
namespace {

constexpr Nanos stop_patience = 2 * second;
constexpr Nanos first_run = 50 * microsecond;
constexpr Nanos longest_run = 500 * millisecond;
/// A saved position may be only the remains of a handler that has returned, so it is not awaited for long.
constexpr Nanos longest_run_for_handlers = 10 * millisecond;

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
    standstill.restore(sites);
}

bool lies_in(const std::vector<Mapping>& mappings, Address address) {
    return std::ranges::any_of(mappings, [&](const Mapping& one) { return one.begin <= address && address < one.end; });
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

bool clean_up(Tracer& tracer, const std::vector<int>& pids) {
    std::vector<Mapping> arenas;
    for (Nanos run = first_run;; run *= 2) {
        if (Standstill standstill(tracer, pids, stop_patience); !standstill) {
            return false;
        } else {
            tracer.refresh_modules(standstill.process());
            if (run == first_run) restore_code(standstill, arenas = find_arenas(standstill.process()));
            std::vector<Position> inside = standstill.positions();
            std::erase_if(inside, [&](const Position& position) { return !lies_in(arenas, position.pc); });
            if (inside.empty()) {
                for (const Mapping& arena : arenas) unmap(standstill, arena);
                unmap_slabs(standstill);
                return true;
            }
            const bool running_there =
                std::ranges::any_of(inside, [](const Position& one) { return one.saved_at == 0; });
            if (run > (running_there ? longest_run : longest_run_for_handlers)) return false;
        }
        std::this_thread::sleep_for(std::chrono::nanoseconds(run));
    }
}

} // namespace pleat
