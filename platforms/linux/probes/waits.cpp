#include "platforms/linux/probes/waits.hpp"

#include <climits>
#include <sys/syscall.h>

namespace pleat {
namespace {

/// In turns of a spin: about ten seconds, and one. Without a bell, a thread learns of our death only by waiting in
/// vain.
constexpr std::uint32_t patience_with_bell = 1 << 28, patience_without_bell = 1 << 25;

static_assert(SLOT_ANSWER == SLOT_WANTED + sizeof(Address) && CONTROL_PATIENCE == CONTROL_WAITS + 4);

} // namespace

Waits::Way Waits::way_allowed(const Standstill& standstill, const Slab& slab) {
    const Address bell = slab.control_page() - PAGE_SIZE;
    const auto allows_futex = [&](const Thread* thread) {
        const Seccomp seccomp(*thread);
        return seccomp.allows({SYS_futex, {bell + BELL_RING, FUTEX_WAKE, INT_MAX}}) &&
               seccomp.allows({SYS_futex, {bell + BELL_OWNER, FUTEX_WAIT, 1, bell}});
    };
    return slab.bell() && std::ranges::all_of(standstill.threads(), allows_futex) ? Way::in_futex : Way::spinning;
}

bool Waits::set_way(Way way) {
    way_ = way;
    const Slab* const slab = seats_.slab();
    if (!slab) return true;
    const std::array words{static_cast<std::uint32_t>(way), slab->bell() ? patience_with_bell : patience_without_bell};
    return Slot::write_data(seats_.process(), slab->control_page() + CONTROL_WAITS, bytes_of(words));
}

bool Waits::is_called() const {
    std::array<std::uint8_t, 1> called{};
    if (way_ != Way::never) Slot::read_data(seats_.process(), seats_.slab()->control_page() + CONTROL_CALLED, called);
    return called[0] != 0;
}

Waits::Waiters Waits::take_waiters() {
    Waiters waiters;
    if (!is_called()) return waiters;
    Slot::write_data(seats_.process(), seats_.slab()->control_page() + CONTROL_CALLED, bytes_of(std::uint32_t{0}));
    for (const auto& [tid, seat] : seats_.all()) {
        const Question question = seat.slot != 0 ? seats_.slot(seat).get<Question>(SLOT_WANTED) : Question{};
        if (is_open(question)) waiters[tid] = question.wanted;
    }
    return waiters;
}

void Waits::answer(const Waiters& waiters) {
    for (const auto& [tid, wanted] : waiters)
        if (const auto seat = seats_.all().find(tid); seat != seats_.all().end())
            seats_.slot(seat->second).set(SLOT_ANSWER, wanted);
    if (!waiters.empty() && seats_.slab()->bell()) seats_.slab()->bell()->wake_waiters();
}

bool Waits::is_only_waiter(int tid) {
    return std::ranges::none_of(seats_.all(), [&](const auto& entry) {
        return entry.first != tid && entry.second.slot != 0 && seats_.slot(entry.second).get(SLOT_WANTED) != 0;
    });
}

Seat::Wait Waits::state_in(const SlotCopy& slot) {
    if (slot.get<std::uint8_t>(SLOT_GAVE_UP) != 0) return Seat::Wait::given_up;
    return is_open(slot.get<Question>(SLOT_WANTED)) ? Seat::Wait::unanswered : Seat::Wait::none;
}

} // namespace pleat
