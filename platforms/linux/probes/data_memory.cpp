#include "platforms/linux/probes/data_memory.hpp"

#include "common/error.hpp"

#include <sstream>
#include <sys/mman.h>
#include <sys/syscall.h>

namespace pleat {
namespace {

constexpr std::size_t first_pages = 3 * PAGE_SIZE;
constexpr std::size_t huge_page = 2 << 20;

/// The start of a chunk, which has a cache line to itself.
struct alignas(TIMER_SIZE) ChunkHead {
    static std::uint64_t mark_of(Address chunk) { return chunk ^ 0x6261'6c73'2d74'6c70; } // "plt-slab"

    std::uint64_t mark;
    std::uint64_t size;
    Address link;
};

void advise(RemoteSyscalls& remote, Address begin, std::size_t size, Address advice) {
    if (remote.allows(SYS_madvise, {begin, size, advice})) remote.call(SYS_madvise, {begin, size, advice});
}

Address map_private(RemoteSyscalls& remote, std::size_t size) {
    const long result =
        remote.call(SYS_mmap, {0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~Address{0}, 0});
    if (result == -EAGAIN) fail("it locks its memory, and `ulimit -l` leaves no room for the counters");
    if (result < 0) fail("it cannot map memory for the counters: {}", std::strerror(static_cast<int>(-result)));
    return static_cast<Address>(result);
}

/// The mappings that could be a futex page: one read-only page, anonymous or of our memory file.
std::vector<Address> possible_futex_pages(const Process& process) {
    std::vector<Address> pages;
    std::istringstream maps(proc_text(process.any_thread(), "maps"));
    for (std::string line; std::getline(maps, line);) {
        Address begin = 0, end = 0;
        int name = 0;
        std::sscanf(line.c_str(), "%lx-%lx r--%*c %*x %*s %*u %n", &begin, &end, &name);
        const std::string_view file = std::string_view(line).substr(static_cast<std::size_t>(name));
        if (end - begin == PAGE_SIZE && (file.empty() || file.starts_with("/memfd:pleat "))) pages.push_back(begin);
    }
    return pages;
}

std::optional<ChunkHead> chunk_at(const Process& process, Address address) {
    const auto head = process.read_value<ChunkHead>(address);
    return head && head->mark == ChunkHead::mark_of(address) ? head : std::nullopt;
}

} // namespace

std::vector<Mapping> DataMemory::find_all(const Process& process) {
    constexpr std::size_t most_chunks = 1000;
    std::vector<Mapping> found;
    for (const Address futex_page : possible_futex_pages(process)) {
        if (!FutexPage::is_at(process, futex_page)) continue;
        const Address first = futex_page + first_pages - PAGE_SIZE;
        Address at = chunk_at(process, first).value_or(ChunkHead{}).link;
        for (auto head = chunk_at(process, at); head && at != first && found.size() < most_chunks;
             head = chunk_at(process, at)) {
            found.push_back({at, at + head->size});
            at = head->link;
        }
        found.push_back({futex_page, futex_page + first_pages});
    }
    return found;
}

DataMemory::DataMemory(RemoteSyscalls& remote, const Process& process, std::size_t slot_size, EventLoop& loop,
                       const FutexPage::OnWake& on_wake)
    : control_page_(map_private(remote, first_pages) + PAGE_SIZE), slot_size_(slot_size) {
    // A forked child finds the page zeroed, so it does not wait for us until we have seen it.
    advise(remote, control_page_, PAGE_SIZE, MADV_WIPEONFORK);
    futex_page_ = FutexPage::put_at(control_page_ - PAGE_SIZE, remote, process, loop, on_wake);
    chunks_.push_back({control_page_ + PAGE_SIZE, PAGE_SIZE, slot_size});
    add_free_slots(chunks_.front());
    write_link(process, 0);
}

void DataMemory::write_link(const Process& process, std::size_t chunk) const {
    const Chunk& linked = chunk == 0 ? chunks_.back() : chunks_[chunk - 1];
    const Address begin = chunks_[chunk].begin;
    const std::array<std::uint64_t, 3> head{ChunkHead::mark_of(begin), chunks_[chunk].size, linked.begin};
    process.write(begin, bytes_of(head));
}

const DataMemory::Chunk& DataMemory::add_chunk(RemoteSyscalls& remote, const Process& process, std::size_t size,
                                               std::size_t slot_size) {
    size = (sizeof(ChunkHead) + size + PAGE_SIZE - 1) & PAGE_MASK;
    const Address begin = map_private(remote, size);
    // Forbid huge pages: one would take more memory than a thread ever writes, and adjacent mappings can merge into
    // one.
    if (size > huge_page / 8) advise(remote, begin, size, MADV_NOHUGEPAGE);
    chunks_.push_back({begin, size, slot_size});
    write_link(process, chunks_.size() - 1);
    write_link(process, 0);
    return chunks_.back();
}

void DataMemory::add_free_slots(const Chunk& chunk) {
    if (chunk.slot_size != slot_size_) return;
    for (std::size_t slot = (chunk.size - sizeof(ChunkHead)) / slot_size_; slot-- > 0;)
        free_.push_back(chunk.begin + sizeof(ChunkHead) + slot * slot_size_);
}

void DataMemory::reserve(RemoteSyscalls& remote, const Process& process, std::size_t slots) {
    if (slots > free_.size())
        add_free_slots(add_chunk(remote, process, (slots - free_.size()) * slot_size_, slot_size_));
}

Address DataMemory::map(RemoteSyscalls& remote, const Process& process, std::size_t size) {
    return add_chunk(remote, process, size, 0).begin + sizeof(ChunkHead);
}

void DataMemory::enlarge_slots(RemoteSyscalls& remote, const Process& process, std::size_t slot_size,
                               std::size_t slots) {
    const Chunk& chunk = add_chunk(remote, process, slots * slot_size, slot_size);
    slot_size_ = slot_size;
    free_.clear();
    add_free_slots(chunk);
}

bool DataMemory::has_old_slots() const {
    return std::any_of(chunks_.begin() + 1, chunks_.end(), [&](const Chunk& chunk) { return holds_old_slots(chunk); });
}

void DataMemory::unmap_old_slots(RemoteSyscalls& remote, const Process& process) {
    const auto old = std::stable_partition(chunks_.begin() + 1, chunks_.end(), [&](const Chunk& chunk) {
        return !holds_old_slots(chunk) || !remote.allows(SYS_munmap, {chunk.begin, chunk.size});
    });
    const std::vector<Chunk> unwanted(old, chunks_.end());
    chunks_.erase(old, chunks_.end());
    for (std::size_t chunk = 0; chunk < chunks_.size(); ++chunk) write_link(process, chunk);
    for (const Chunk& chunk : unwanted) remote.call(SYS_munmap, {chunk.begin, chunk.size});
}

void DataMemory::forked(const Process& child) {
    // The parent may have got more slots between the fork and our hearing of it.
    if (const auto first = chunks_.size() > 1 ? chunk_at(child, chunks_.front().begin) : std::nullopt)
        while (chunks_.size() > 1 && chunks_.back().begin != first->link) chunks_.pop_back();
    free_.clear();
    for (const Chunk& chunk : chunks_) add_free_slots(chunk);
}

std::optional<Address> DataMemory::take() {
    if (free_.empty()) return std::nullopt;
    const Address slot = free_.back();
    free_.pop_back();
    return slot;
}

bool DataMemory::take(Address slot) { return std::erase(free_, slot) > 0; }

} // namespace pleat
