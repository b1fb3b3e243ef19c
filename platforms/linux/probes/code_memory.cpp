#include "platforms/linux/probes/code_memory.hpp"

#include "platforms/linux/proc/proc_file.hpp"
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr Address lowest_address = 0x10000;

/// Room for the heap to grow. When brk fails, malloc uses mmap.
constexpr Address heap_room = Address{1} << 29;
constexpr Address largest_stack_room = Address{1} << 40;

Address page_above(Address address) { return (address + PAGE_SIZE - 1) & PAGE_MASK; }

/// The size of the next arena. It grows to keep the arenas few, but slowly, since they count towards the program's
/// limits on locked memory and address space.
Address growth_from(Address mapped) { return std::max(std::min<Address>(mapped, 256 << 10), page_above(mapped / 8)); }

Address heap_start(const Process& process) { return task_status(process.pid, process.any_thread()).layout.heap_start; }

} // namespace

std::optional<Address> CodeMemory::take(std::size_t size, Window window) {
    auto piece = free_.upper_bound(window.first);
    if (piece != free_.begin()) --piece;
    for (; piece != free_.end() && piece->first <= window.last; ++piece) {
        const auto [begin, end] = *piece;
        const Address at = (std::max(begin, window.first) + window.alignment - 1) & -window.alignment;
        if (at > window.last || at + size > end) continue;
        free_.erase(piece);
        if (begin < at) free_[begin] = at;
        if (at + size < end) free_[at + size] = end;
        return at;
    }
    return std::nullopt;
}

void CodeMemory::release(Address begin, std::size_t size) {
    Address end = begin + size;
    if (const auto after = free_.extract(end)) end = after.mapped();
    const auto next = free_.lower_bound(begin);
    free_[next != free_.begin() && std::prev(next)->second == begin ? std::prev(next)->first : begin] = end;
}

/// The unused addresses, less those that the heap and the stack may grow into.
std::vector<Mapping> CodeMemory::gaps(const Process& process) const {
    std::vector<Mapping> used = process.space.mappings();
    std::erase_if(used, [](const Mapping& mapping) { return mapping.begin > arch::highest_user_address; });
    if (used.empty()) return {};
    rlimit stack{};
    prlimit(process.pid, RLIMIT_STACK, nullptr, &stack);
    used.push_back({used.back().end - std::min<Address>(stack.rlim_cur, largest_stack_room) - (Address{128} << 20),
                    arch::highest_user_address});
    const Address heap = heap_start(process);
    const auto grown =
        std::ranges::find_if(used, [&](const Mapping& mapping) { return mapping.begin <= heap && heap < mapping.end; });
    used.push_back({heap, (grown == used.end() ? page_above(heap) : grown->end) + heap_room});
    used.insert(used.end(), arenas_.begin(), arenas_.end());
    std::ranges::sort(used, {}, &Mapping::begin);

    std::vector<Mapping> found;
    Address from = lowest_address;
    for (const Mapping& mapping : used) {
        if (from < (mapping.begin & PAGE_MASK)) found.push_back({from, mapping.begin & PAGE_MASK});
        from = std::max(from, mapping.end);
    }
    return found;
}

std::optional<Address> CodeMemory::allocate(AllStop& all_stop, std::size_t size, Window window, Address near) {
    if (window.first > arch::highest_user_address) return std::nullopt;
    if (const auto at = take(size, window)) return at;
    if (const auto at = map_and_take(all_stop, size, window, near)) return at;
    all_stop.refresh_mappings();
    return map_and_take(all_stop, size, window, near);
}

std::optional<Address> CodeMemory::map_and_take(AllStop& all_stop, std::size_t size, Window window, Address near) {
    Address mapped = 0;
    for (const Mapping& arena : arenas_)
        if (arena.end > window.first && arena.begin <= window.last) mapped += arena.end - arena.begin;
    const Address least = page_above(size + sizeof(ArenaHead));
    const bool narrow = window.alignment == 1;
    std::vector<Mapping> candidates = gaps(all_stop.process());
    std::ranges::sort(candidates, {},
                      [&](const Mapping& gap) { return near - std::min(gap.end, gap.begin < near ? near : gap.end); });
    for (const Mapping& gap : candidates) {
        const Address end = std::min(gap.end, page_above(window.last + size));
        const Address lowest =
            std::max(gap.begin, (std::max(window.first, lowest_address) - sizeof(ArenaHead)) & PAGE_MASK);
        if (end < lowest + least) continue;
        const Address wanted = narrow ? 2 * PAGE_SIZE : std::max(least, growth_from(mapped));
        const Address begin = end - std::min(wanted, end - lowest);
        const long result =
            all_stop.remote().call(SYS_mmap, {begin, end - begin, PROT_READ | PROT_EXEC,
                                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, ~Address{0}, 0});
        if (result == -EEXIST) return std::nullopt; // the maps have changed
        if (static_cast<Address>(result) != begin) continue;
        all_stop.process().write(begin, bytes_of(ArenaHead{ArenaHead::expected_magic, end - begin}));
        arenas_.push_back({begin, end});
        free_[begin + sizeof(ArenaHead)] = end;
        if (const auto at = take(size, window)) return at;
    }
    return std::nullopt;
}

} // namespace pleat
