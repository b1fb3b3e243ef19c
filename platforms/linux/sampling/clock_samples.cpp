#include "platforms/linux/sampling/clock_samples.hpp"

#include "platforms/arch/unwinding.hpp"

#include <atomic>
#include <climits>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <thread>

namespace pleat {
namespace {

constexpr std::size_t ring_pages = 128;
constexpr Nanos longest_retry_delay = 60 * second;

/// Enough to keep the processors busy. Rings are locked memory, which the kernel counts by user: a program of the
/// same user could be refused its own, as for io_uring, if we took all.
long most_rings() {
    const long useful = 2 * sysconf(_SC_NPROCESSORS_ONLN) + 4;
    rlimit locked{};
    if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &locked) != 0) return useful;
    return std::min(useful, static_cast<long>(locked.rlim_cur / 2 / ((ring_pages + 1) * PAGE_SIZE)));
}

std::unique_ptr<PerfEvent> open_event(int tid) {
    perf_event_attr attributes{};
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.config = PERF_COUNT_SW_TASK_CLOCK;
    attributes.sample_period = ClockSamples::period;
    attributes.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    for (const auto& [bit, number] : arch::sampled_registers) attributes.sample_regs_user |= 1ULL << bit;
    attributes.sample_stack_user = ClockSamples::stack_bytes;
    auto event = PerfEvent::open(attributes, tid);
    return event && event->map_ring(ring_pages) ? std::move(event) : nullptr;
}

/// Opens an event that counts nothing. Its mapping keeps it open for as long as we run.
void keep_idle_event() {
    perf_event_attr attributes{.type = PERF_TYPE_SOFTWARE, .size = sizeof attributes, .config = PERF_COUNT_SW_DUMMY};
    attributes.disabled = 1;
    attributes.exclude_kernel = 1;
    const Descriptor event(
        static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
    if (event) std::ignore = mmap(nullptr, PAGE_SIZE, PROT_READ, MAP_SHARED, event.get(), 0);
}

} // namespace

bool ClockSamples::are_ready() {
    static std::atomic<bool> ready = false;
    static const std::jthread opener = [] {
        try {
            return std::jthread([] {
                keep_idle_event();
                ready = true;
            });
        } catch (const std::system_error&) {
            ready = true; // the limit on threads has been reached
            return std::jthread();
        }
    }();
    return ready;
}

bool ClockSamples::are_allowed() {
    // The kernel checks our rights before it looks for the thread.
    if (!are_ready()) return !open_event(INT_MAX) && errno == ESRCH;
    static const bool allowed = open_event(0) != nullptr;
    return allowed;
}

bool ClockSamples::start(int tid) {
    static Quota rings(most_rings());
    if (now() < retry_at_) return false;
    ring_ = rings.take();
    if (!ring_) return false;
    event_ = open_event(tid);
    shortfall_ = 0;
    if (!event_) give_up();
    return active();
}

void ClockSamples::stop() {
    event_.reset();
    ring_.reset();
}

void ClockSamples::give_up() {
    stop();
    retry_at_ = now() + retry_delay_;
    retry_delay_ = std::min(2 * retry_delay_, longest_retry_delay);
}

void ClockSamples::expect(Nanos used) {
    // Missing one sample in twenty is tolerated, and a good stretch buys little credit for a bad one.
    shortfall_ = std::max(shortfall_ + used - used / 20, -2 * period);
}

void ClockSamples::drain(const std::function<bool(const KnownRegisters&, std::span<const std::uint64_t>)>& take) {
    if (!event_) return;
    event_->drain([&](std::span<const std::uint64_t> fields) {
        // The ABI, the registers, the room for the stack, that room, and how much of it is filled.
        const std::size_t stack_start = 1 + arch::sampled_registers.size() + 1;
        if (fields.size() <= stack_start || fields.front() != PERF_SAMPLE_REGS_ABI_64) return;
        KnownRegisters registers(0, 0);
        for (std::size_t i = 0; i < arch::sampled_registers.size(); ++i)
            registers[arch::sampled_registers[i].dwarf_number] = fields[1 + i];
        const std::size_t filled = std::min(fields.back() / sizeof(Address), fields.size() - stack_start - 1);
        if (take(registers, fields.subspan(stack_start, filled))) shortfall_ -= period;
    });
}

} // namespace pleat
