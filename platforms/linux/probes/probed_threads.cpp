#include "platforms/linux/probes/probed_threads.hpp"

#include "common/error.hpp"
#include "platforms/linux/host_caches.hpp"
#include "platforms/linux/proc/quota.hpp"
#include "platforms/linux/tracing/ptrace.hpp"

#include <fcntl.h>

namespace pleat {
namespace {

constexpr std::size_t smallest_slot = 448;
/// The slots reserved for later threads when a process is about to add a seccomp filter, which may forbid mapping more.
constexpr std::size_t most_spare_slots = 256, most_spare_bytes = 1 << 20;

/// Whole cache lines, so that threads share none, and an odd number of them, so that the same counter of different
/// threads falls into different sets of the cache. There is a little room for later probes.
std::size_t slot_size_for(std::size_t extent) {
    std::size_t line = TIMER_SIZE;
    for (const Cache& cache : host_caches().caches) line = std::max<std::size_t>(line, cache.line_size.value_or(0));
    const std::size_t room = std::max(extent + extent / 16, smallest_slot);
    return ((room + line - 1) / line | 1) * line;
}

void unlist_timers(SlotCopy& slot, std::size_t slot_size, const Accumulators::Cells& cells) {
    arch::Cell link = SLOT_TOP;
    for (std::size_t steps = 0; steps < slot_size / TIMER_SIZE; ++steps) {
        const auto timer = slot.get<arch::Cell>(link);
        if (timer == 0) break;
        if (cells.contains(timer))
            slot.set(link, slot.get<arch::Cell>(timer + TIMER_BELOW));
        else
            link = timer + TIMER_BELOW;
    }
}

} // namespace

void ProbedThreads::inherit(const ProbedThreads& parent) {
    data_memory_ = parent.data_memory_;
    may_grow_ = parent.may_grow_;
    if (data_memory_) data_memory_->forked(process());
}

Slot ProbedThreads::slot_at(Address address, std::size_t size) const {
    if (size <= Slot::largest_read_whole) return {process(), -1, address, size};
    if (!pagemap_)
        pagemap_ =
            Descriptor(open(fmt::format("/proc/{}/pagemap", process().any_thread()).c_str(), O_RDONLY | O_CLOEXEC));
    return {process(), pagemap_.get(), address, size};
}

std::vector<int> ProbedThreads::thread_ids() const {
    std::vector<int> ids;
    ids.reserve(threads_.size());
    for (const auto& [tid, probed] : threads_) ids.push_back(tid);
    return ids;
}

void ProbedThreads::spare_descriptors() {
    static const long plenty = 2 * descriptors_for_one_use();
    for (Descriptor* const descriptor : {&pagemap_, &process().memory})
        if (descriptor->get() > plenty) *descriptor = Descriptor();
}

bool ProbedThreads::take_slot(ProbedThread& probed, SlotCopy contents) {
    const auto address = data_memory_->take();
    if (!address) return false;
    const bool vforked = probed.thread->process->suspends_parent;
    if (!slot_at(*address, data_memory_->slot_size())
             .start(std::move(contents), data_memory_->control_page(), vforked)) {
        data_memory_->give_back(*address);
        return false;
    }
    probed.slot = *address;
    return true;
}

bool ProbedThreads::give_stopped_thread_slot(ProbedThread& probed) {
    auto registers = get_registers(probed.thread->tid);
    if (!registers || !take_slot(probed, probed.inheritance)) return false;
    probed.inheritance = {};
    registers->set_slot_pointer(probed.slot);
    set_registers(probed.thread->tid, *registers);
    return true;
}

std::optional<SlotCopy> ProbedThreads::add(Thread& thread) {
    ProbedThread& probed = threads_[thread.tid];
    probed = {.thread = &thread};
    if (!data_memory_) return std::nullopt;
    std::optional<SlotCopy> inherited;
    if (const auto registers = thread.tid == thread.process->pid ? get_registers(thread.tid) : std::nullopt) {
        inherited = slot_at(registers->slot_pointer(), data_memory_->slot_size()).copy();
        // After a fork, the creator's slot has become the child's own.
        if (!thread.process->shares_memory && data_memory_->take(registers->slot_pointer())) {
            probed.slot = registers->slot_pointer();
            return inherited;
        }
    }
    probed.inheritance = inherited.value_or(SlotCopy());
    if (!give_stopped_thread_slot(probed) && may_grow_) {
        probed.hold = tracer_.hold(thread);
        held_.insert(thread.tid);
    }
    return inherited;
}

void ProbedThreads::remove(int tid) {
    held_.erase(tid);
    const auto probed = threads_.extract(tid);
    if (probed && probed.mapped().slot != 0) data_memory_->give_back(probed.mapped().slot);
}

void ProbedThreads::give_held_threads_slots() {
    // One that has been killed meanwhile needs nothing.
    std::erase_if(held_, [&](int tid) {
        if (get_registers(tid)) return false;
        threads_.at(tid).hold = nullptr;
        return true;
    });
    if (held_.size() > data_memory_->free_slots()) {
        RemoteSyscalls remote(tracer_, *threads_.at(*held_.begin()).thread);
        data_memory_->reserve(remote, process(), held_.size() + threads_.size() / 4);
    }
    while (!held_.empty()) {
        ProbedThread& probed = threads_.at(*held_.begin());
        if (!give_stopped_thread_slot(probed) && !has_ended(probed.thread->tid)) fail("its memory cannot be written");
        held_.erase(held_.begin());
        probed.hold = nullptr;
    }
}

void ProbedThreads::fit(AllStop& all_stop, std::size_t extent, EventLoop& loop, const FutexPage::OnWake& on_wake) {
    const std::size_t old_size = data_memory_ ? data_memory_->slot_size() : 0;
    std::vector<ProbedThread*> moving;
    for (auto& [tid, probed] : threads_)
        if (probed.slot == 0 || extent > old_size) moving.push_back(&probed);
    if (moving.empty()) return;

    if (!data_memory_) data_memory_.emplace(all_stop.remote(), process(), slot_size_for(extent), loop, on_wake);
    if (extent > data_memory_->slot_size())
        data_memory_->enlarge_slots(all_stop.remote(), process(), slot_size_for(extent), moving.size());
    if (moving.size() > data_memory_->free_slots()) data_memory_->reserve(all_stop.remote(), process(), moving.size());
    for (ProbedThread* const probed : moving) {
        auto contents = probed->slot != 0 ? slot_at(probed->slot, old_size).copy() : std::move(probed->inheritance);
        if (!contents || !take_slot(*probed, std::move(*contents))) fail("its memory cannot be written");
        all_stop.set_slot_pointer(*probed->thread, probed->slot);
        probed->hold = nullptr;
    }
    held_.clear();
    if (data_memory_->has_old_slots()) data_memory_->unmap_old_slots(all_stop.remote(), process());
}

void ProbedThreads::reserve_spare_slots(AllStop& all_stop) {
    const std::size_t slots =
        std::clamp<std::size_t>(most_spare_bytes / data_memory_->slot_size(), 1, most_spare_slots);
    data_memory_->reserve(all_stop.remote(), process(), slots);
}

void ProbedThreads::stop_growing() {
    may_grow_ = false;
    for (const int tid : held_) threads_.at(tid).hold = nullptr;
    held_.clear();
}

void ProbedThreads::clear(const Accumulators::Cells& cells) {
    if (cells.empty()) return;
    for (auto& entry : threads_) {
        ProbedThread& probed = entry.second;
        auto contents = copy(probed);
        if (!contents) continue;
        unlist_timers(*contents, data_memory_->slot_size(), cells);
        contents->each_written(cells, [&](arch::Cell cell, std::uint32_t size) {
            contents->zero(cell, size);
            probed.known.erase(cell);
            probed.thinnable_calls.erase(cell);
        });
        slot(probed).store(*contents);
        if (probed.last_copy) probed.last_copy = std::move(contents);
    }
}

} // namespace pleat
