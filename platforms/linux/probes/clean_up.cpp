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

std::optional<Mapping> slab_of(Standstill& standstill, const Thread& thread) {
    const Process& process = standstill.process();
    const Address slot = standstill.gs_base(thread);
    if (slot == 0 || process.read_word(slot + SLOT_MAGIC) != Slab::slot_magic) return std::nullopt;
    const Address begin = process.read_word(slot + SLOT_SLAB).value_or(0);
    return Mapping{begin, begin + process.read_word(slot + SLOT_SLAB_SIZE).value_or(0)};
}

void unmap(Standstill& standstill, Mapping mapping) {
    standstill.errand().call(SYS_munmap, {mapping.begin, mapping.end - mapping.begin});
}

void unmap_slabs(Standstill& standstill) {
    std::map<Address, Mapping> slabs;
    for (const Thread* const thread : standstill.threads()) {
        const auto slab = slab_of(standstill, *thread);
        if (!slab) continue;
        slabs[slab->begin] = *slab;
        standstill.set_gs_base(*thread, 0);
    }
    for (const auto& [begin, slab] : slabs) unmap(standstill, slab);
}

} // namespace

bool has_slots(Standstill& standstill) {
    return std::ranges::any_of(standstill.threads(),
                               [&](const Thread* thread) { return slab_of(standstill, *thread).has_value(); });
}

bool clean_up(Tracer& tracer, const std::vector<int>& pids) {
    std::vector<Mapping> arenas;
    for (Nanos run = first_run;; run *= 2) {
        if (Standstill standstill(tracer, pids, stop_patience); !standstill) {
            return false;
        } else {
            tracer.refresh_modules(standstill.process());
            if (run == first_run) restore_code(standstill, arenas = find_arenas(standstill.process()));
            std::vector<Position> inside = standstill.positions();
            std::erase_if(inside, [&](const Position& position) {
                return std::ranges::none_of(
                    arenas, [&](const Mapping& arena) { return position.pc - arena.begin < arena.end - arena.begin; });
            });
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
