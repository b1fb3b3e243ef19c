#include "platforms/linux/sampling/perf_event.hpp"

#include <atomic>
#include <bit>
#include <cerrno>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <vector>

namespace pleat {

PerfEvent::~PerfEvent() {
    if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

std::unique_ptr<PerfEvent> PerfEvent::open(perf_event_attr attributes, int tid) {
    static Quota descriptors(descriptors_for_one_use());
    std::unique_ptr<PerfEvent> event(new PerfEvent);
    event->share_ = descriptors.take();
    if (!event->share_) {
        errno = EMFILE;
        return nullptr;
    }

    attributes.size = sizeof attributes;
    attributes.exclude_hv = 1;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    for (const bool with_kernel : {true, false}) {
        attributes.exclude_kernel = !with_kernel;
        event->sees_kernel_ = with_kernel;
        event->descriptor_ =
            Descriptor(static_cast<int>(syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
        if (event->descriptor_) return event;
        if (errno != EACCES && errno != EPERM) break;
    }
    return nullptr;
}

bool PerfEvent::map_ring(std::size_t pages) {
    const std::size_t size = (1 + pages) * PAGE_SIZE;
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_.get(), 0);
    if (start != MAP_FAILED) mapping_ = {static_cast<std::uint8_t*>(start), size};
    return start != MAP_FAILED;
}

PerfEvent::Count PerfEvent::count() const {
    struct {
        std::int64_t events, enabled, running;
    } values{};
    if (read(descriptor_.get(), &values, sizeof values) != sizeof values) return {};
    if (values.running == values.enabled) return {values.events, !throttled_};
    const double share = static_cast<double>(values.running) / static_cast<double>(values.enabled);
    return {share > 0 ? static_cast<std::int64_t>(static_cast<double>(values.events) / share) : 0, false};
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
        throttled_ |= header.type == PERF_RECORD_THROTTLE;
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
