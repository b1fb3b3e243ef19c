#include "platforms/linux/sampling/perf_event.hpp"

#include <atomic>
#include <bit>
#include <cerrno>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/user.h>

namespace pleat {

PerfEvent::PerfEvent(Descriptor descriptor, std::span<std::uint8_t> mapping)
    : descriptor_(std::move(descriptor)), mapping_(mapping) {}

PerfEvent::~PerfEvent() {
    if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

std::unique_ptr<PerfEvent> PerfEvent::open(perf_event_attr attributes, int tid, std::size_t ring_pages) {
    attributes.size = sizeof attributes;
    attributes.exclude_hv = 1;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    const auto attempt = [&] {
        return Descriptor(
            static_cast<int>(syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
    };
    Descriptor descriptor = attempt();
    if (!descriptor && errno == EACCES) {
        attributes.exclude_kernel = 1;
        descriptor = attempt();
    }
    if (!descriptor) return nullptr;

    const std::size_t size = ring_pages == 0 ? 0 : (1 + ring_pages) * PAGE_SIZE;
    void* const start =
        size == 0 ? nullptr : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor.get(), 0);
    if (start == MAP_FAILED) return nullptr;
    return std::unique_ptr<PerfEvent>(new PerfEvent(std::move(descriptor), {static_cast<std::uint8_t*>(start), size}));
}

PerfEvent::Count PerfEvent::count() const {
    struct {
        std::int64_t events, enabled, running;
    } values{};
    if (read(descriptor_.get(), &values, sizeof values) != sizeof values) return {};
    if (values.running == values.enabled) return {values.events, false};
    const double share = static_cast<double>(values.running) / static_cast<double>(values.enabled);
    return {share > 0 ? static_cast<std::int64_t>(static_cast<double>(values.events) / share) : 0, true};
}

void PerfEvent::drain(const std::function<void(std::span<const std::uint64_t>)>& sample) {
    if (mapping_.empty()) return;
    auto& control = *reinterpret_cast<perf_event_mmap_page*>(mapping_.data());
    constexpr std::size_t word = sizeof(std::uint64_t);
    const std::span ring(reinterpret_cast<const std::uint64_t*>(&mapping_[PAGE_SIZE]),
                         (mapping_.size() - PAGE_SIZE) / word);
    const std::uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
    for (std::uint64_t tail = control.data_tail; tail < head;) {
        const auto header = std::bit_cast<perf_event_header>(ring[tail / word % ring.size()]);
        const std::size_t first = (tail / word + 1) % ring.size(), count = header.size / word - 1;
        tail += header.size;
        if (header.type != PERF_RECORD_SAMPLE) continue;
        if (first + count <= ring.size()) {
            sample(ring.subspan(first, count));
        } else {
            std::vector<std::uint64_t> joined(ring.begin() + static_cast<std::ptrdiff_t>(first), ring.end());
            joined.insert(joined.end(), ring.begin(),
                          ring.begin() + static_cast<std::ptrdiff_t>(count - joined.size()));
            sample(joined);
        }
    }
    std::atomic_ref(control.data_tail).store(head, std::memory_order_release);
}

} // namespace pleat
