#include "platforms/linux/probes/rendezvous.hpp"

#include <climits>
#include <sys/syscall.h>

namespace pleat {
namespace {

/// In turns of a spin: about ten seconds, and one. Without a futex page, a thread learns of our death only by waiting
/// in vain.
constexpr std::uint32_t patience_with_futex_page = 1 << 28, patience_without_futex_page = 1 << 25;

static_assert(SLOT_ANSWER == SLOT_WANTED + sizeof(Address) && CONTROL_PATIENCE == CONTROL_WAITS + 4);

} // namespace

Rendezvous::Mode Rendezvous::best_mode(const AllStop& all_stop, const DataMemory& data_memory) {
    const Address futex_page = data_memory.control_page() - PAGE_SIZE;
    const auto allows_futex = [&](const Thread* thread) {
        const Seccomp seccomp(*thread);
        return seccomp.allows({SYS_futex, {futex_page + FUTEX_PAGE_WAKE, FUTEX_WAKE, INT_MAX}}) &&
               seccomp.allows({SYS_futex, {futex_page + FUTEX_PAGE_OWNER, FUTEX_WAIT, 1, futex_page}});
    };
    return data_memory.futex_page() && std::ranges::all_of(all_stop.threads(), allows_futex) ? Mode::in_futex
                                                                                             : Mode::spinning;
}

bool Rendezvous::set_mode(Mode mode) {
    mode_ = mode;
    const DataMemory* const data_memory = threads_.data_memory();
    if (!data_memory) return true;
    const std::array words{static_cast<std::uint32_t>(mode),
                           data_memory->futex_page() ? patience_with_futex_page : patience_without_futex_page};
    return Slot::write_data(threads_.process(), data_memory->control_page() + CONTROL_WAITS, bytes_of(words));
}

bool Rendezvous::has_waiters() const {
    std::array<std::uint8_t, 1> called{};
    if (mode_ != Mode::never)
        Slot::read_data(threads_.process(), threads_.data_memory()->control_page() + CONTROL_CALLED, called);
    return called[0] != 0;
}

Rendezvous::Waiters Rendezvous::take_waiters() {
    Waiters waiters;
    if (!has_waiters()) return waiters;
    Slot::write_data(threads_.process(), threads_.data_memory()->control_page() + CONTROL_CALLED,
                     bytes_of(std::uint32_t{0}));
    for (const auto& [tid, probed] : threads_.all()) {
        const Question question = probed.slot != 0 ? threads_.slot(probed).get<Question>(SLOT_WANTED) : Question{};
        if (is_open(question)) waiters[tid] = question.wanted;
    }
    return waiters;
}

void Rendezvous::answer(const Waiters& waiters) {
    for (const auto& [tid, wanted] : waiters)
        if (const auto probed = threads_.all().find(tid); probed != threads_.all().end())
            threads_.slot(probed->second).set(SLOT_ANSWER, wanted);
    if (!waiters.empty() && threads_.data_memory()->futex_page()) threads_.data_memory()->futex_page()->wake_waiters();
}

bool Rendezvous::is_only_waiter(int tid) {
    return std::ranges::none_of(threads_.all(), [&](const auto& entry) {
        return entry.first != tid && entry.second.slot != 0 && threads_.slot(entry.second).get(SLOT_WANTED) != 0;
    });
}

ProbedThread::Wait Rendezvous::state_in(const SlotCopy& slot) {
    if (slot.get<std::uint8_t>(SLOT_GAVE_UP) != 0) return ProbedThread::Wait::given_up;
    return is_open(slot.get<Question>(SLOT_WANTED)) ? ProbedThread::Wait::unanswered : ProbedThread::Wait::none;
}

} // namespace pleat
